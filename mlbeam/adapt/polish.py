"""The recognizer's refinement of a live output, in a form that stays valid while the recursion moves on.

It has two parts: weights on the output's own recent frames, which are further taps of eq. 21, and the feature
transform as a gain on each frame.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlbeam.adapt.chain import FeatureChain
from mlbeam.adapt.e_step import Clue, Models
from mlbeam.adapt.freedom import FreeWeights
from mlbeam.adapt.imprint import to_log_gain
from mlbeam.adapt.loop import tune
from mlbeam.adapt.refine import Streams
from mlbeam.beamformers.closed_form import Observation
from mlbeam.beamformers.online import live_bank
from mlbeam.beamformers.statistics import TINY
from mlbeam.beamformers.structures import OUTPUT_LAGS
from mlbeam.frontend.filter_bank import power
from mlbeam.options import Options

MOST_LOG_GAIN = 3.0
MEAN_MEMORY = 500
STRENGTH = 0.5  # of the transform, which was fitted to shorter frames than it acts on


class Polish(NamedTuple):
    weights: np.ndarray  # (bins, OUTPUT_LAGS)
    bands: np.ndarray  # (bands, bins): the recognizer's mel triangles
    to_log_gain: np.ndarray  # (bands, bins): from a frame's log energies, less their mean


def fit_polish(output: np.ndarray, lengths: Sequence[int], models: Models, options: Options) -> Polish | None:
    """`output` is (bins, frames) of utterances with these numbers of frames. None if nothing better was found."""
    front_end, bins = models.recognizer.front_end, len(output)
    bank = live_bank(front_end.rate)  # its bins lie at the same frequencies whatever the rate
    frequencies = bank.frequencies(front_end.rate)
    output = (_with_bins(output.T, bank.bins).T / np.abs(output).max()).astype(np.complex64)
    lagged = np.stack([np.roll(output, lag, axis=1) for lag in range(1, OUTPUT_LAGS + 1)], axis=1)
    every = np.ones(output.shape[1], bool)
    emphasis = Observation(output[:, None], frequencies, every, every).emphasis(power(output))
    streams = Streams(output, lagged, FreeWeights.whitening(lagged, output, emphasis))

    ends = np.cumsum([0, *lengths]) * bank.hop
    spans = [slice(start, stop - bank.size) for start, stop in pairwise(ends)]
    chain = FeatureChain(front_end, bank, spans, output, np.ones(output.shape, np.float32))
    tuning = tune(chain, streams, [Clue("live audio")] * len(spans), models, options)
    if tuning.transform is None:
        return None
    parameters = np.zeros(streams.freedom.size) if tuning.parameters is None else tuning.parameters
    bands = front_end.bands_at(frequencies)
    change = front_end.dct.T[-len(bands) :] @ (tuning.transform.matrix - np.eye(len(front_end.dct)))
    log_gains = change @ to_log_gain(front_end, frequencies)
    weights = _with_bins(streams.freedom.weights(parameters)[0].T, bins).T
    return Polish(weights, _with_bins(bands, bins), _with_bins(log_gains, bins))


def _with_bins(values: np.ndarray, bins: int) -> np.ndarray:
    return np.pad(values[:, :bins], ((0, 0), (0, max(bins - values.shape[1], 0))))


class Polisher:
    """Applies the latest `polish`, a frame at a time."""

    def __init__(self, bins: int) -> None:
        self.polish: Polish | None = None
        self._past = np.zeros((bins, OUTPUT_LAGS), complex)
        self._mean, self._count = np.zeros(1), 0

    def __call__(self, output: np.ndarray, informative: bool) -> np.ndarray:
        past, self._past = self._past, np.column_stack([output, self._past[:, :-1]])
        if self.polish is None or not output.any():
            return output
        output = output + np.einsum("fl,fl->f", self.polish.weights, past)
        energies = self.polish.bands @ power(output)
        logs = np.log(energies + 1e-9 * energies.max() + TINY**3)
        if informative or not self._count:
            self._count += 1
            self._mean = self._mean + (logs - self._mean) / min(self._count, MEAN_MEMORY)
        log_gain = STRENGTH * (logs - self._mean) @ self.polish.to_log_gain
        return output * np.exp(0.5 * np.clip(log_gain, -MOST_LOG_GAIN, MOST_LOG_GAIN))
