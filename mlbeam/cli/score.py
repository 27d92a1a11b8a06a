"""mlbeam score"""

import logging
from pathlib import Path

import click

from mlbeam.cli import shared
from mlbeam.errors import MlbeamError
lazy from mlbeam.evaluate.wer import count_errors
lazy from mlbeam.io.tables import read_table


@click.command()
@click.argument("reference", metavar="REF", type=shared.PATH)
@click.argument("hypothesis", metavar="HYP", type=shared.PATH)
@click.argument("other", metavar="[HYP2]", type=shared.PATH, required=False)
def command(reference: Path, hypothesis: Path, other: Path | None) -> None:
    """Word error rate with a bootstrap interval, and with HYP2 the paired difference.

    Each file has lines 'UTTERANCE words'. Case, punctuation and [noise] tags do not count.
    """
    references, scores = read_table(reference), []
    for path in filter(None, (hypothesis, other)):
        hypotheses = read_table(path)
        if hypotheses and not references.keys() & hypotheses.keys():
            raise MlbeamError(f"{path}: has no utterance that is in {reference}")
        for names, fate in (
            (references.keys() - hypotheses.keys(), "missing, and counted as deleted"),
            (hypotheses.keys() - references.keys(), f"not in {reference}, and not scored"),
        ):
            if names:
                logging.warning("%s: %d utterances, such as '%s', are %s", path, len(names), min(names), fate)
        scores.append(count_errors(references, hypotheses))
        if not scores[-1].words:
            raise MlbeamError(f"{reference}: holds no words")
        click.echo(scores[-1].describe() + (f" {path}" if other else ""))
    if other:
        change = scores[1] - scores[0]
        click.echo(
            "difference, second minus first: {:+.2f} 95% interval {:+.2f} to {:+.2f}".format(
                change.rate, *change.interval()
            )
        )
