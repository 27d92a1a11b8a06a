"""mlbeam split"""

from pathlib import Path

import click

from mlbeam.cli import shared
lazy from mlbeam.io.atomic import refuse_overwrite
lazy from mlbeam.io.corpus import read_corpus, write_speaker_tables
lazy from mlbeam.io.tables import read_table, write_table


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", metavar="N", type=click.IntRange(1))
@click.argument("output", metavar="OUT", type=shared.PATH)
def command(data: Path, parts: int, output: Path) -> None:
    """Split a data directory into OUT/1 to OUT/N, keeping speakers whole, and print how many parts were made."""
    corpus = read_corpus([data])
    speakers = list(corpus.by_speaker().values())
    shares: list[list] = [[] for _ in speakers[:parts]]
    for utterances in sorted(speakers, key=len, reverse=True):
        min(shares, key=len).extend(utterances)
    recordings = read_table(data / "wav.scp")
    segments = read_table(data / "segments") if (data / "segments").exists() else {}
    refuse_overwrite([output / str(number + 1) for number in range(len(shares))], [data])
    for number, utterances in enumerate(shares, 1):
        folder = output / str(number)
        for optional in ("text", "segments"):
            (folder / optional).unlink(missing_ok=True)
        write_speaker_tables(folder, utterances, corpus.text)
        write_table(folder / "wav.scp", {own.recording: recordings[own.recording] for own in utterances})
        if segments:
            write_table(folder / "segments", {own.name: segments[own.name] for own in utterances})
    click.echo(len(shares))
