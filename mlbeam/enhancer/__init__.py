"""Single-channel speech enhancement with Kalman filters on autoregressive (AR) models.

Audio here is one channel, shaped (samples,). An AR model is its polynomial (1, -a_1, ..., -a_p) and its gain, the
variance of its excitation. numpy and numba load at the first call, so that the command line can read the options.
"""

from collections.abc import Iterable, Iterator
from typing import Any

lazy import numpy as np

from mlbeam.enhancer.options import Options
lazy from mlbeam.enhancer.methods import run_method

__all__ = ["Options", "enhance", "enhance_blocks"]


def enhance(audio: np.ndarray, rate: int, *, method: str = "smoother", seed: int = 0, **options: Any) -> np.ndarray:
    """Remove noise from one channel of speech. Returns float32 of the same length, timing, rate and level.

    `method` is "smoother", "pk2", "pk" or "kemi"; `options` are the other fields of `Options`.
    """
    blocks = enhance_blocks([audio], rate, method=method, seed=seed, **options)
    return np.concatenate([np.empty(0, np.float32), *blocks])


def enhance_blocks(
    blocks: Iterable[np.ndarray], rate: int, *, method: str = "smoother", seed: int = 0, **options: Any
) -> Iterator[np.ndarray]:
    """`enhance` in bounded memory. Joined, the output is the same however the input is cut; its own cuts differ."""
    return run_method(blocks, rate, Options(method=method, seed=seed, **options))
