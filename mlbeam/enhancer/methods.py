"""The door to the four methods: input is checked here, once."""

from collections.abc import Iterable, Iterator

import numpy as np

from mlbeam.enhancer.options import MAX_RATE, MIN_RATE, Options
from mlbeam.errors import MlbeamError
lazy from mlbeam.enhancer.published import filter_blocks
lazy from mlbeam.enhancer.smoother import smooth_blocks


def run_method(blocks: Iterable[np.ndarray], rate: int, options: Options) -> Iterator[np.ndarray]:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise MlbeamError(f"a rate of {rate} Hz is outside the enhancer's limits, {MIN_RATE} to {MAX_RATE}")
    checked = map(_checked, blocks)
    enhanced = smooth_blocks(checked, rate) if options.method == "smoother" else filter_blocks(checked, rate, options)
    return (block.astype(np.float32) for block in enhanced)


def _checked(block: np.ndarray) -> np.ndarray:
    block = np.asarray(block)
    if block.ndim != 1:
        raise MlbeamError(f"the enhancer takes one channel, shaped (samples,), not {block.shape}")
    if block.dtype.kind not in "fi":
        raise MlbeamError(f"the enhancer takes real, signed samples, not {block.dtype}")
    if not np.isfinite(block).all():
        raise MlbeamError("the audio holds samples that are NaN or infinite")
    return block
