"""The real parameters that the M-step moves, and the weights on a structure's streams that they stand for.

Zero is the start. A unit step in any direction changes the output by about as much, which is what makes one pull
toward zero, and a few steps of the optimizer, enough.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mlbeam.beamformers.statistics import TINY, combine, combine_pullback, covariance, loaded, whitener
from mlbeam.frontend.features import Pullback


class Freedom(Protocol):
    @property
    def size(self) -> int: ...

    def weights(self, parameters: np.ndarray) -> tuple[np.ndarray, Pullback]:
        """(bins, streams)."""
        ...


@dataclass(frozen=True)
class FreeWeights:
    """A complex weight for each bin and stream."""

    basis: np.ndarray  # (bins, streams, streams): row k weighs the streams into the k-th white one

    @classmethod
    def whitening(cls, streams: np.ndarray, output: np.ndarray, emphasis: np.ndarray) -> FreeWeights:
        """A white stream has the power of `output`, both weighted by `emphasis`."""
        weighted = covariance(streams, emphasis) / (covariance(output[:, None], emphasis).real + TINY)
        level = np.sqrt(np.einsum("fss->fs", weighted).real)
        unit = (level > 1e-6 * level.max(axis=1, keepdims=True)) / (level + TINY)  # some bins lack some taps
        return cls(whitener(loaded(weighted * unit[:, :, None] * unit[:, None], 1e-3)) * unit[:, None])

    @property
    def size(self) -> int:
        return 2 * self.basis[..., 0].size

    def weights(self, parameters: np.ndarray) -> tuple[np.ndarray, Pullback]:
        white = parameters.view(complex).reshape(self.basis.shape[:2])
        return combine(white, self.basis), lambda gradient: combine_pullback(gradient, self.basis).ravel().view(float)


@dataclass(frozen=True)
class DelaysAndGains:
    """Delay-and-sum's own freedom. Its streams are the steered channels, which sum to the fixed output."""

    frequencies: np.ndarray
    channels: int
    SECONDS = 1 / (2 * np.pi * 3000)  # a radian at 3 kHz

    @property
    def size(self) -> int:
        return 2 * self.channels

    def delays(self, parameters: np.ndarray) -> np.ndarray:
        """Seconds added to each channel's. The reference keeps the time line."""
        return (parameters[: self.channels] - parameters[0]) * self.SECONDS

    def weights(self, parameters: np.ndarray) -> tuple[np.ndarray, Pullback]:
        turn = 2j * np.pi * self.frequencies[:, None]
        factors = np.exp(turn * self.delays(parameters) + parameters[self.channels :])

        def pullback(gradient: np.ndarray) -> np.ndarray:
            common = gradient.conj() * factors
            at_delays = np.sum(common * turn, axis=0).real * self.SECONDS
            at_delays[0] -= at_delays.sum()
            return np.r_[at_delays, common.sum(axis=0).real]

        return factors - 1, pullback
