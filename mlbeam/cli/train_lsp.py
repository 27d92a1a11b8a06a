"""`mlbeam train lsp`"""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import click
lazy import numpy as np
lazy from tqdm import tqdm

from mlbeam.enhancer.options import DEFAULTS, MAX_BLOCK, MAX_ORDER
from mlbeam.errors import MlbeamError
lazy from mlbeam.enhancer.state_model import NotSpeechError, train_lsp_model
lazy from mlbeam.io.atomic import refuse_overwrite
lazy from mlbeam.io.audio import BLOCK, length_at, read_resampled
lazy from mlbeam.io.corpus import Utterance, read_corpus
lazy from mlbeam.io.lsp_model import save_lsp_model


@click.command(short_help="Learn the enhancer's state model.")
@click.argument("inputs", metavar="IN...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--output", metavar="MODEL", required=True, type=click.Path(path_type=Path), help="An .npz file.")
@click.option("--order", type=click.IntRange(1, MAX_ORDER), default=DEFAULTS["pk2"]["order"], help="The highest order.")
@click.option("--block", type=click.IntRange(1, MAX_BLOCK), default=DEFAULTS["pk2"]["block"], help="Samples in a step.")
def command(inputs: tuple[Path, ...], output: Path, order: int, block: int) -> None:
    """Learn how line spectral pairs move in clean speech, for `mlbeam enhance --method pk2 --model MODEL`.

    IN... is audio files or Kaldi data directories. All of it is resampled to the rate of the first recording.
    """
    corpora = [read_corpus([path]) for path in inputs]
    refuse_overwrite(output, [path for corpus in corpora for path in corpus.input_files()])
    utterances = [utterance for corpus in corpora for utterance in corpus.utterances]
    with utterances[0].source.open() as first:
        rate = first.rate
    try:
        model = train_lsp_model(_pieces(utterances, rate), rate, order=order, block=block)
    except NotSpeechError as error:
        raise MlbeamError(f"{inputs[0]}{' and the rest' * (len(inputs) > 1)}: {error}") from error
    save_lsp_model(output, model)


def _pieces(utterances: list[Utterance], rate: int) -> Iterator[np.ndarray]:
    """Every channel of every utterance, in pieces of bounded size."""
    progress = tqdm(utterances, unit="utterance", disable=None, leave=False)
    for source, own in groupby(progress, lambda utterance: utterance.source):
        with source.open() as recording:
            for excerpt in (utterance.excerpt(recording) for utterance in own):
                for start in range(0, length_at(excerpt, rate), BLOCK):
                    yield from read_resampled(excerpt, rate, start, start + BLOCK)
