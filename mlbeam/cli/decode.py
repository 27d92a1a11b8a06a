"""mlbeam decode"""

from pathlib import Path
from typing import Any

import click

from mlbeam.cli import shared
lazy from mlbeam.cli.request import Request
lazy from mlbeam.io.atomic import write_text
lazy from mlbeam.io.tables import format_table


@click.command()
@click.option("-o", "--output", type=shared.PATH, help="Write the words here, not to standard output.")
@click.option("--ctm", type=shared.PATH, help="Write word times here.")
@shared.adapting
@shared.running
def command(output: Path | None, ctm: Path | None, **given: Any) -> None:
    """Adapt, then print a line 'UTTERANCE words' for each utterance.

    IN is one multichannel file, one file for each channel, or a Kaldi data directory. Where there is a text, the word
    error rate goes to standard error.
    """
    output = None if output == Path("-") else output
    request = Request(given, [output, ctm], words=True)
    with request.run(request.shelf_beside(output)) as results:
        words = [(utterance, result.words[utterance.name]) for utterance, result in results.utterances()]
        hypotheses = {utterance.name: " ".join(word.text for word in own) for utterance, own in words}
        if output:
            write_text(output, format_table(hypotheses))
        else:
            click.echo(format_table(hypotheses), nl=False)
        if ctm:
            timed = sorted((u.recording, u.start + w.start, w.end - w.start, w.text) for u, own in words for w in own)
            write_text(ctm, "".join("{} 1 {:.2f} {:.2f} {}\n".format(*row) for row in timed))
        request.report_wer(hypotheses)
