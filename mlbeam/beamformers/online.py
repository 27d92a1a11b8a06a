"""Eq. 21 by recursive least squares, a frame at a time.

The recursion is in information form: it keeps exponentially weighted covariances, not their inverses, and solves them
afresh with loading. Rounding errors therefore decay with the data, and nothing grows while there is none. The optimum
factors as in `closed_form`: a prediction from past frames, then a distortionless beamformer of what is left.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import blas
from scipy.ndimage import uniform_filter1d

from mlbeam.beamformers.closed_form import (
    DRY_LOADING,
    SPEECH_BAND,
    Observation,
    distortionless,
    prediction_error,
    principal_steering,
)
from mlbeam.beamformers.statistics import TINY, hermitian, loaded, lower_scatter
from mlbeam.beamformers.structures import TAP_PROFILE
from mlbeam.frontend.filter_bank import FilterBank, power

PERIOD = 32  # frames between the solutions of one bin; the bins take turns
# Frames to forget by a factor of e. A room's echoes change more slowly than where its talker is.
ROOM_MEMORY, TALKER_MEMORY, LEVEL_MEMORY = 1000, 100, 500
PAST_WEIGHTS, MOST_PAST_TAPS = 80, 20  # for one bin
FRAMES_PER_WEIGHT = 5
LEAST_FRAMES, FRAMES_PER_CHANNEL = 16, 2  # before which the reference microphone is the output
SPATIAL_LOADING = 1e-4
FINE_AFTER = 100  # frames over which a broadband variance gives way to one for each bin
SMOOTHING_BINS = 9
VARIANCE_FLOOR = 0.005  # of each bin's level
PROBE_FRAMES, PROBE_CHANNELS = 768, 4  # of the latest audio, that tell whether there is reverberation
MOST_GAIN = 2.0  # over the loudest microphone
MAKE_UP_BINS, LEAST_DIRECT = 65, 0.2
OVERLAPS = np.array([1, 0.659, 0.167, 0.008])  # of a Hann window with itself, 0 to 3 hops on


def live_bank(rate: int) -> FilterBank:
    """The `long` bank, with no rounding to a fast size, so that a bin has the same frequency at every rate."""
    hop = round(0.016 * rate)
    return FilterBank(4 * hop, hop, 4 * hop)


def default_taps(frequencies: np.ndarray, channels: int) -> np.ndarray:
    """Each bin's taps, the present frame included."""
    past = min(PAST_WEIGHTS // channels, MOST_PAST_TAPS)
    return 1 + np.rint(past * np.interp(frequencies, *TAP_PROFILE)).astype(int)


class History:
    """The latest frames, newest first, so that a bin's stacked taps lie together in memory."""

    def __init__(self, bins: int, channels: int, length: int) -> None:
        self._frames, self._length = np.zeros((bins, 4 * length, channels), np.complex64), length
        self._newest = 3 * length

    def push(self, frame: np.ndarray) -> None:
        if not self._newest:
            self._newest = 3 * self._length
            self._frames[:, self._newest :] = self._frames[:, : self._length]
        self._newest -= 1
        self._frames[:, self._newest] = frame

    @property
    def frames(self) -> np.ndarray:
        """(bins, length, channels)."""
        return self._frames[:, self._newest : self._newest + self._length]

    def filtered(self, filters: np.ndarray) -> np.ndarray:
        """Eq. 17 at the newest frame, for filters (bins, taps, channels)."""
        bins, taps, _ = filters.shape
        return (filters.reshape(bins, 1, -1) @ self.frames[:, :taps].reshape(bins, -1, 1))[:, 0, 0]


class RecursiveGsc:
    def __init__(self, frequencies: np.ndarray, channels: int, taps: np.ndarray) -> None:
        self.taps, self.channels, self.reference = taps, channels, 0
        self.spoken = True  # whether more than steady noise has been heard, so that there is a talker to steer to
        self._speech = (frequencies > SPEECH_BAND[0]) & (frequencies < SPEECH_BAND[1])
        self.history = History(len(taps), channels, PERIOD + int(taps.max()))
        self.emphasis = np.zeros((len(taps), PERIOD))  # one over the talker's variance; 0 for a frame not learned from
        self._frequencies, self._time = frequencies[frequencies < SPEECH_BAND[1]], 0
        self._probe = np.zeros((len(self._frequencies), channels, PROBE_FRAMES), np.complex64)
        self.restart()

    def restart(self) -> None:
        bins, channels = len(self.taps), self.channels
        # For each bin, the lower triangles of its stacked taps' scatter: weighted by the emphasis, and plain.
        self._scatters = [np.zeros((2, count * channels, count * channels), np.complex64) for count in self.taps]
        self._channel_levels = np.zeros((bins, channels))
        self.filters = np.zeros((bins, self.taps.max(), channels), np.complex64)
        self.heard, self.dry = 0, True
        self._direct, self.make_up = np.ones((2, bins))  # how much of the direct sound passes, and the gain to undo it
        self._solved, self._level = np.zeros(bins, bool), np.zeros(bins)
        self.emphasis[:] = 0

    def drop(self, channels: list[int]) -> None:
        """Go on as if these had always been silent. Filters that count on them cannot wait their turn."""
        self.history.frames[..., channels] = 0
        self._channel_levels[:, channels] = 0
        for scatters in self._scatters:
            rows = np.isin(np.arange(scatters.shape[1]) % self.channels, channels)
            scatters[:, rows] = scatters[:, :, rows] = 0
        if self._solved.any():
            self._solve(np.flatnonzero(self._solved))

    def output(self, frame: np.ndarray) -> np.ndarray:
        """Take a frame, (bins, channels), through the filters as they stand. `learn` must follow."""
        self.history.push(frame)
        output = self.history.filtered(self.filters)
        return output if self._solved.all() else np.where(self._solved, output, frame[:, self.reference])

    def learn(self, output: np.ndarray | None) -> None:
        """From the newest frame and its `output`. With None, that frame leaves no trace."""
        turn = self._time % PERIOD
        self._time += 1
        self.emphasis[:, turn] = 0 if output is None else self._precision(output)
        if output is not None:
            self._listen_for_echoes()
        bins = np.arange(turn, len(self.taps), PERIOD)
        emphasis = self.emphasis[bins][:, (turn - np.arange(PERIOD)) % PERIOD]
        if emphasis.any():
            self._update(bins, emphasis)

    def _listen_for_echoes(self) -> None:
        """Until there are some to predict, the taps stay out: they would predict the speech."""
        self._probe[..., (self.heard - 1) % PROBE_FRAMES] = self.history.frames[: len(self._probe), 0]
        if self.heard % (PERIOD if self.heard < PROBE_FRAMES // 2 else PROBE_FRAMES // 4) == 0:
            order = self._order()
            sounding = order[self.history.frames[:, 0, order].any(axis=0)][:PROBE_CHANNELS]
            if (recent := self._probe[:, sounding, : self.heard]).any():
                every = np.ones(recent.shape[2], bool)
                self.dry = Observation(recent / np.abs(recent).max(), self._frequencies, every, every).dry

    def _order(self) -> np.ndarray:
        return np.roll(np.arange(self.channels), -self.reference)

    def _precision(self, output: np.ndarray) -> np.ndarray:
        """The causal form of `Observation.emphasis`, over each bin's level, which leaves the scatter no unit."""
        self.heard += 1
        output_power = power(output.astype(complex))
        self._level += (output_power - self._level) / min(self.heard, LEVEL_MEMORY)
        level = self._level + 1e-10 * self._level.max() + TINY**3
        relative, say = output_power / level, np.sqrt(level) * self._speech
        nearby = np.convolve(relative, np.full(SMOOTHING_BINS, 1 / SMOOTHING_BINS), "same")
        fine = min(self.heard / FINE_AFTER, 1)
        variance = np.sqrt(nearby * relative.mean()) ** fine * (say @ relative / say.sum()) ** (1 - fine)
        return 1 / (level * np.maximum(variance, VARIANCE_FLOOR))

    def _update(self, bins: np.ndarray, emphasis: np.ndarray) -> None:
        """PERIOD steps of the recursion at once. `emphasis` is (bins, frames), newest first."""
        counted = emphasis[0] > 0
        age, steps = np.cumsum(counted) - counted, counted.sum()
        flat = self.history.frames[bins].reshape(len(bins), -1)
        stacks = sliding_window_view(flat, self.filters[0].size, axis=1)[:, :: self.channels][:, :PERIOD]
        memories = np.array([ROOM_MEMORY, TALKER_MEMORY])[:, None]
        weights = np.stack([emphasis, emphasis > 0], axis=1) * np.exp(-age / memories)
        roots = np.sqrt(weights).astype(np.float32)[..., None]
        kept = np.exp(-steps / memories).astype(np.float32)[..., None]
        for index, stack, root in zip(bins, stacks, roots, strict=True):
            scatters = self._scatters[index]
            scatters *= kept
            for scatter, rows in zip(scatters, root * stack[:, : scatters.shape[1]], strict=True):
                scatter += lower_scatter(rows.T)
            self._channel_levels[index] = scatters[1].diagonal()[: self.channels].real
        if self.spoken and self.heard >= LEAST_FRAMES + FRAMES_PER_CHANNEL * self.channels:
            self._solve(bins)

    def _solve(self, bins: np.ndarray) -> None:
        channels, order = self.channels, self._order()  # the first channel gives the output its phase
        past = 0 if self.dry else min(self.heard, ROOM_MEMORY) // (FRAMES_PER_WEIGHT * channels)
        predictors = np.zeros((len(bins), channels, self.filters[0].size), np.complex64)
        weighted, plain = np.empty((2, len(bins), channels, channels), complex)  # of the residuals
        for row, index in enumerate(bins):
            scatters = self._scatters[index][:, : channels * (1 + past), : channels * (1 + past)]
            predictor = predictors[row, :, : scatters.shape[1]]
            predictor[:], weighted[row] = prediction_error(scatters[0], channels)
            plain[row] = predictor @ blas.chemm(1.0, scatters[1], hermitian(predictor), lower=True)

        # At equal levels, or one loud channel would set the loading and the steering vector's scale.
        levels = np.sqrt(self._channel_levels).sum(axis=0)[order]
        gains = np.divide(levels[0] or levels.max(), levels, out=np.zeros(channels), where=levels > 0)
        plain, weighted = (own[:, order[:, None], order] * np.outer(gains, gains) for own in (plain, weighted))
        weighted = loaded(weighted, (DRY_LOADING if self.dry else SPATIAL_LOADING) + (channels / self.heard) ** 2)
        look = principal_steering(plain, weighted)
        spatial = distortionless(weighted, look) * gains
        self.filters[bins] = (spatial[:, None] @ predictors[:, order]).reshape(len(bins), -1, channels)
        self._solved[bins] = True
        unequalized = np.divide(look, gains, out=np.zeros_like(look), where=gains > 0)
        self._make_up_for_taps(bins, unequalized[:, np.argsort(order)])

    def _make_up_for_taps(self, bins: np.ndarray, steering: np.ndarray) -> None:
        """Past frames overlap the present one, so the taps also remove a share of the direct sound, about 10 dB."""
        responses = np.einsum("flc,fc->fl", self.filters[bins, : len(OVERLAPS)], steering)
        lags = np.arange(responses.shape[1])
        turns = np.exp(-2j * np.pi * np.outer(bins, lags) / len(OVERLAPS))
        self._direct[bins] = (responses * turns).real @ OVERLAPS[lags]
        self.make_up = 1 / uniform_filter1d(self._direct, MAKE_UP_BINS).clip(LEAST_DIRECT, 1)


def bounded(output: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Filters that no longer fit the room, or that ring on into silence, must not be louder than the microphones."""
    size, most = np.abs(output), MOST_GAIN * np.abs(frame).max(axis=1)
    return output * np.divide(most, size, out=np.ones_like(size), where=size > most)
