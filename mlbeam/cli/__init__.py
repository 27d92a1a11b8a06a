"""Thin commands. Their heavy imports are lazy, so that --help answers at once."""
