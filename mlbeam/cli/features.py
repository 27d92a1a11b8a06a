"""mlbeam features"""

from pathlib import Path
from typing import Any

import click

from mlbeam.cli import shared
from mlbeam.errors import MlbeamError
lazy from mlbeam.cli.request import Request
lazy from mlbeam.frontend.kaldi_config import kaldi_front_end
lazy from mlbeam.io.archives import matrix_writer, written_files
lazy from mlbeam.io.atomic import write_text
lazy from mlbeam.io.tables import read_options, write_table

TABLES = ("utt2num_frames", "utt2dur", "frame_shift")


@click.command()
@click.option("-o", "--output", metavar="WSPECIFIER", required=True, help="Such as ark:-, or ark,scp:F.ark,F.scp.")
@click.option("--mfcc-config", type=shared.PATH, help="Write MFCC by this Kaldi configuration file.")
@click.option("--fbank-config", type=shared.PATH, help="Write filter-bank features by this Kaldi configuration file.")
@click.option("--tables", type=shared.PATH, help=f"The folder for {', '.join(TABLES)}.  [default: beside the archive]")
@shared.adapting
@shared.running
def command(output: str, tables: Path | None, **given: Any) -> None:
    """Adapt, then write features to a Kaldi archive: by default the recognizer's own, before mean removal.

    IN is one multichannel file, one file for each channel, or a Kaldi data directory.
    """
    mfcc, fbank = given["mfcc_config"], given["fbank_config"]
    if mfcc and fbank:
        raise MlbeamError("--mfcc-config and --fbank-config cannot both be used")
    front_end = (
        kaldi_front_end(read_options(mfcc or fbank), str(mfcc or fbank), "mfcc" if mfcc else "fbank")
        if mfcc or fbank
        else None
    )
    files = written_files(output)
    if files and given["inputs"][0].is_dir():
        tables = tables or files[0].parent
    request = Request(
        given, [*files, *(tables / name for name in TABLES if tables)], features=True, front_end=front_end
    )
    with request.run(request.shelf_beside(files[0] if files else None)) as results:
        counts, durations = {}, {}
        with matrix_writer(output) as write:
            for utterance, result in results.utterances():
                write(utterance.name, features := result.features[utterance.name])
                counts[utterance.name], durations[utterance.name] = (
                    len(features),
                    f"{result.durations[utterance.name]:.6f}",
                )
                shift = result.frame_shift
        if tables:
            write_table(tables / "utt2num_frames", counts)
            write_table(tables / "utt2dur", durations)
            write_text(tables / "frame_shift", f"{shift:g}\n")
