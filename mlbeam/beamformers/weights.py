"""A beamformer, whatever structure found it: one filter for each bin, tap and channel."""

from dataclasses import dataclass

import numpy as np

from mlbeam.beamformers.delays import advanced
from mlbeam.beamformers.statistics import apply_filters
from mlbeam.frontend.filter_bank import FilterBank

LEAD = 5  # frames by which the correction for reflections looks ahead; stored weights depend on it


@dataclass(frozen=True, eq=False)
class Wiring:
    """How the input's channels reach the filters."""

    bank: FilterBank
    rate: int
    channels: np.ndarray  # the inputs in use, the reference first
    shifts: np.ndarray  # whole samples by which each is advanced
    gains: np.ndarray  # bring each to unit power

    def subbands(self, audio: np.ndarray) -> np.ndarray:
        """`audio` holds the channels in use."""
        return self.bank.subbands(advanced(audio, self.shifts) * self.gains.astype(audio.dtype)[:, None])

    def waveform(self, output: np.ndarray, samples: int) -> np.ndarray:
        """An output, (bins, frames), at the level of the reference."""
        return self.bank.synthesise(output.T, samples) / float(self.gains[0])

    @property
    def frequencies(self) -> np.ndarray:
        return self.bank.frequencies(self.rate)


@dataclass(frozen=True, eq=False)
class Beamformer:
    wiring: Wiring
    filters: np.ndarray  # (bins, taps, channels)
    steering: np.ndarray  # (bins, channels): the look direction, as the filters see it
    reflections: np.ndarray | None = None  # more filters, from LEAD frames ahead, which live audio cannot wait for

    def output(self, subbands: np.ndarray) -> np.ndarray:
        """(bins, frames)."""
        if self.reflections is None:
            return apply_filters(self.filters[:, None], subbands)[:, 0]
        both = self.reflections.copy()
        both[:, LEAD : LEAD + self.filters.shape[1]] += self.filters
        return apply_filters(both[:, None], subbands, LEAD)[:, 0]

    def response(self, delays: np.ndarray) -> np.ndarray:
        """The present frame's gain in each bin, for a wave that reaches the input's channels after `delays` seconds."""
        wiring = self.wiring
        late = delays[wiring.channels] - delays[wiring.channels[0]] - wiring.shifts / wiring.rate
        wave = wiring.gains / wiring.gains[0] * np.exp(-2j * np.pi * np.outer(wiring.frequencies, late))
        return np.sum(self.filters[:, 0] * wave, axis=1)
