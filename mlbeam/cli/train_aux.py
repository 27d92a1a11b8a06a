"""mlbeam train aux"""

from pathlib import Path
from typing import Any

import click

from mlbeam.cli import shared
from mlbeam.errors import MlbeamError
lazy from mlbeam.cli.request import choose_recognizer, read_alignments
lazy from mlbeam.io.atomic import refuse_overwrite, refuse_unwritable
lazy from mlbeam.io.corpus import read_corpus
lazy from mlbeam.pipeline.storage import save_auxiliary
lazy from mlbeam.pipeline.training import train_auxiliary
lazy from mlbeam.recognizers.choice import load_recognizer


@click.command()
@click.argument("data", type=shared.PATH)
@click.option("-o", "--output", type=shared.PATH, required=True, help="The model file (.npz), for --aux.")
@click.option("--alignments", metavar="RSPECIFIER", help="State alignments, in place of aligning the text.")
@click.option("--foreign-states", is_flag=True, help="The alignments' numbers are another system's states.")
@shared.recognizing
@shared.config
def command(data: Path, output: Path, alignments: str | None, foreign_states: bool, **given: Any) -> None:
    """Fit the cepstral and the log-mel auxiliary model to a data directory of clean speech.

    Without alignments the recognizer aligns the text, or where there is none its own hypothesis.
    """
    if foreign_states and not alignments:
        raise MlbeamError("--foreign-states needs --alignments")
    corpus, choice = read_corpus([data]), choose_recognizer(given)
    refuse_overwrite(output, [*corpus.input_files(), *choice.files(), (alignments or "").rpartition(":")[2]])
    refuse_unwritable([output])
    recognizer = load_recognizer(choice)
    cepstral, log_mel = train_auxiliary(
        corpus, str(data), recognizer, read_alignments(alignments), foreign_states=foreign_states
    )
    save_auxiliary(output, cepstral, log_mel, recognizer.front_end, foreign_states=foreign_states)
