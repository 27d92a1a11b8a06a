"""Second-order statistics of subband signals, and filtering with taps.

Subbands are (bins, channels, frames). A filter is (..., taps, channels) and holds the conjugate of the paper's w, so
that its output is the plain sum over n and c of filter[n, c] u_c(t - n).
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import blas

TINY = 1e-20


def hermitian(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


def tap_stacks(
    subbands: np.ndarray, taps: np.ndarray, emphasis: np.ndarray | None = None, step: int = 1
) -> Iterator[np.ndarray]:
    """For each bin, (taps[bin] x channels, every step-th frame): the snapshots at lag 0, 1, ..., times the root of
    `emphasis`. The same buffer is yielded each time, so that the work stays in the cache."""
    bins, channels, frames = subbands.shape
    most, real, kept = int(taps.max()), subbands.real.dtype, -(-frames // step)
    # The frames are dealt into `step` phases, so that every row of the stack is read from contiguous memory.
    phases = np.zeros((step, channels, most + kept + 1), subbands.dtype)
    stack = np.empty((most, channels, 2 * kept), real)
    strides = (-phases.itemsize, phases.strides[1], real.itemsize)
    lagged = [as_strided(phase[:, most:].view(real), stack.shape, strides) for phase in phases]
    scale = np.ones(1, real) if emphasis is None else np.repeat(np.sqrt(emphasis, dtype=real), 2, axis=-1)
    scale = np.broadcast_to(scale, (bins, 2 * kept))
    for index, count in enumerate(taps):
        for lag in range(min(step, count)):
            source, first = subbands[index, :, -lag % step :: step], most + (lag > 0)
            phases[lag, :, first : first + source.shape[1]] = source
            rows = stack[lag:count:step]
            np.multiply(lagged[lag][: len(rows)], scale[index], out=rows)
        yield stack[:count].reshape(count * channels, -1).view(subbands.dtype)


def lower_scatter(rows: np.ndarray) -> np.ndarray:
    """The lower triangle of rows times its Hermitian transpose: one rank-k update, where most of the time goes."""
    herk = blas.cherk if rows.dtype == np.complex64 else blas.zherk
    return herk(1.0, rows.T, trans=2).T


def completed(lower: np.ndarray) -> np.ndarray:
    return (lower + hermitian(np.tril(lower, -1))).astype(np.complex128)


def covariance(subbands: np.ndarray, emphasis: np.ndarray | None = None) -> np.ndarray:
    """(bins, channels, channels): the mean over frames of emphasis times u u^H."""
    stacks = tap_stacks(subbands, np.ones(len(subbands), int), emphasis)
    return completed(np.array([lower_scatter(rows) for rows in stacks])) / subbands.shape[2]


def loaded(covariances: np.ndarray, loading: float) -> np.ndarray:
    """With a share of the mean diagonal added to the diagonal."""
    level = np.einsum("...ii->...", covariances).real / covariances.shape[-1]
    return covariances + (loading * level + TINY)[..., None, None] * np.eye(covariances.shape[-1])


def whitener(covariances: np.ndarray) -> np.ndarray:
    """The inverse Cholesky factor: row k makes stream k white, and uncorrelated with those before it."""
    return np.linalg.inv(np.linalg.cholesky(covariances))


def apply_filters(filters: np.ndarray, subbands: np.ndarray, lead: int = 0) -> np.ndarray:
    """Eq. 17. Filters (bins, outputs, taps, channels) give (bins, outputs, frames). Tap `lead` is the present frame."""
    bins, outputs, most, channels = filters.shape
    frames = subbands.shape[2]
    by_lag = np.ascontiguousarray(filters.swapaxes(1, 2), subbands.dtype)
    taps = most - np.argmax(np.count_nonzero(by_lag, axis=(2, 3))[:, ::-1] > 0, axis=1)
    # One product gives every lag's share; a skewed view of it lines them up for the sum.
    shares = np.zeros((most * outputs, most + frames + lead), subbands.dtype)
    products, (row, item) = shares[:, most : most + frames], shares.strides
    lined_up = as_strided(shares[:, most + lead :], (most, outputs, frames), (outputs * row - item, row, item))
    result = np.empty((bins, outputs, frames), subbands.dtype)
    for index, count in enumerate(taps):
        np.matmul(by_lag[index, :count].reshape(-1, channels), subbands[index], out=products[: count * outputs])
        np.add.reduce(lined_up[:count], out=result[index])
    return result


def combine(weights: np.ndarray, streams: np.ndarray) -> np.ndarray:
    """Eq. 10. Weights (bins, streams) give (bins, frames)."""
    return (weights.astype(streams.dtype)[:, None] @ streams)[:, 0]


def combine_pullback(gradient: np.ndarray, streams: np.ndarray) -> np.ndarray:
    """Eqs. 13, 18, 20, 22 and 23, which differ only in their streams: the gradient at the weights of `combine`."""
    return (streams @ gradient.conj().astype(streams.dtype)[:, :, None])[:, :, 0].conj()


def smoothed(values: np.ndarray, reach: int, in_time: float = 0.0) -> np.ndarray:
    """(bins, frames) averaged over `reach` bins on each side, and mixed with `in_time` of each neighbouring frame."""
    padded = np.pad(values, ((reach, reach), (1, 1)), "edge")
    summed = padded[: len(values)].copy()
    for offset in range(1, 2 * reach + 1):
        summed += padded[offset : offset + len(values)]
    share = 1 / (2 * reach + 1)
    return share * (1 - 2 * in_time) * summed[:, 1:-1] + share * in_time * (summed[:, :-2] + summed[:, 2:])
