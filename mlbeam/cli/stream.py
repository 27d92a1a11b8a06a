"""mlbeam stream"""

import signal
import sys
from pathlib import Path
from typing import Any

import click

from mlbeam import options
from mlbeam.cli import shared
from mlbeam.errors import MlbeamError
lazy from mlbeam.cli.request import choose_recognizer
lazy from mlbeam.io.pcm import PcmWriter, read_chunks
lazy from mlbeam.pipeline.live import Stream


@click.command()
@click.option("--channels", type=int, required=True, help="Of the input, 2 to 32.")
@click.option("--rate", type=int, default=16000, help="Samples a second, in and out.")
@click.option(
    "--model",
    type=click.Choice(options.MODELS, case_sensitive=False),
    default=options.MODELS[0],
    help="What the weights are refined to at utterance ends; none runs no recognizer.",
)
@click.option("--taps", type=int, help="Frames that each filter spans.  [default: by frequency and channels]")
@click.option("--weights", type=shared.PATH, help="Start from weights made by 'mlbeam calibrate'.")
@click.option("--wait", is_flag=True, help="Hold the audio for each refinement: for input faster than real time.")
@shared.recognizing
@shared.config
def command(channels: int, rate: int, model: str, taps: int | None, weights: Path | None, **given: Any) -> None:
    """Beamform live, from standard input to standard output.

    Both are raw signed 16-bit little-endian audio: the input interleaved, the output mono.
    """
    if not sys.stdin or not sys.stdout or sys.stdin.isatty() or sys.stdout.isatty():
        raise MlbeamError("standard input and output carry raw audio: connect each to a pipe or a file")
    recognizer = choose_recognizer(given)
    try:
        with Stream(
            channels, rate, model=model, recognizer=recognizer, weights=weights, taps=taps, wait=given["wait"]
        ) as stream:
            writer = PcmWriter(sys.stdout.fileno(), rate)
            for chunk in read_chunks(sys.stdin.fileno(), channels):
                writer.write(stream.process(chunk))
            writer.write(stream.close())
    # These are the usual ways for a live stream to end, so they are silent, with the statuses that a shell expects.
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
