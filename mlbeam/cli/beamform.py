"""mlbeam beamform"""

from pathlib import Path
from typing import Any

import click

from mlbeam.cli import shared
lazy from mlbeam.cli.request import Request
lazy from mlbeam.io.atomic import refuse_overwrite
lazy from mlbeam.io.audio import output_format
lazy from mlbeam.io.output_directory import OutputDirectory
lazy from mlbeam.pipeline.resuming import Shelf


@click.command()
@click.option("-o", "--output", type=shared.PATH, required=True, help="A file for a file, a directory for a directory.")
@shared.adapting
@shared.running
def command(output: Path, **given: Any) -> None:
    """Adapt, then write mono 16-bit audio on the input's time line.

    IN is one multichannel file, one file for each channel, or a Kaldi data directory.
    """
    request = Request(given, [output])
    corpus = request.corpus
    if not (corpus.directory or given["rttm"]):
        output_format(output)
        with request.run(None, {corpus.utterances[0].name: output.absolute()}):
            return
    directory = OutputDirectory(output)
    paths = {utterance.name: directory.audio_path(utterance.name) for utterance in corpus.utterances}
    refuse_overwrite([*paths.values(), *directory.tables()], request.inputs)
    directory.begin()
    with request.run(Shelf(directory.private, permanent=True), paths) as results:
        directory.finish(
            {utterance: result.durations[utterance.name] for utterance, result in results.utterances()}, request.text
        )
