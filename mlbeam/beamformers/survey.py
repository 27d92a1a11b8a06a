"""A cheap, coarse spectrogram of every channel, which screening and tracking share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlbeam.frontend.filter_bank import FilterBank, power

BAND = (375, 5000)  # Hz
BIN_STEP = 3  # neighbouring bins of a Hann window repeat each other


@dataclass(frozen=True)
class Survey:
    subbands: np.ndarray  # (bins, channels, frames); frame t is centred on sample t hop
    rate: int
    hop: int

    @classmethod
    def of(cls, audio: np.ndarray, rate: int, top: float) -> Survey:
        """`top` is the highest frequency that the recording holds."""
        size = FilterBank.named("long", rate).size
        bank = FilterBank(size, size // 2, size)
        first, last = np.searchsorted(bank.frequencies(rate), [BAND[0], min(BAND[1], 0.85 * top)])
        rows = [bank.analyse(signal)[:, first:last:BIN_STEP].T.copy() for signal in audio]
        return cls(np.stack(rows, axis=1), rate, bank.hop)

    @property
    def frame_seconds(self) -> float:
        return self.hop / self.rate

    @cached_property
    def power(self) -> np.ndarray:
        return power(self.subbands)

    def chunks(self, size: int) -> np.ndarray:
        """(chunks, bins, channels, size), the last one padded with zeros."""
        bins, channels, frames = self.subbands.shape
        padded = np.pad(self.subbands, ((0, 0), (0, 0), (0, -frames % size)))
        return padded.reshape(bins, channels, -1, size).transpose(2, 0, 1, 3)
