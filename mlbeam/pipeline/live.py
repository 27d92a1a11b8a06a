"""Live audio: chunks in, chunks out."""

import logging
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from mlbeam.adapt.fitted import Weights
from mlbeam.adapt.polish import Polisher
from mlbeam.beamformers.head_start import HeadStart
from mlbeam.beamformers.online import RecursiveGsc, bounded, default_taps, live_bank
from mlbeam.beamformers.watch import DUPLICATE, Watch
from mlbeam.errors import MlbeamError
from mlbeam.io.audio import to_float
from mlbeam.options import MODELS, Options
from mlbeam.pipeline.refiner import Refiner
from mlbeam.pipeline.storage import load_weights
from mlbeam.recognizers.choice import RecognizerChoice

log = logging.getLogger(__name__)

CHANNELS, RATES = (2, 32), (8000, 96000)
MOST_WEIGHTS = 256  # taps times channels
MOST_DELAY_SECONDS = 0.1
MOST_BINS = 513  # up to 8 kHz, above which recognizers do not listen
LARGEST_SAMPLE = 1e12  # beyond it a sample is a fault, and would overflow single precision


class Stream:
    """The tap-delay GSC, adapting as the audio arrives. See docs/live.md.

    What `process` and then `close` return, joined, has the input's length and time line.
    """

    def __init__(
        self,
        channels: int,
        rate: int,
        *,
        model: str = MODELS[0],
        recognizer: str | RecognizerChoice = "pocketsphinx",
        weights: Weights | str | Path | None = None,
        taps: int | None = None,
        wait: bool = False,
    ) -> None:
        """With `wait`, the audio is held up for each refinement, which makes the output repeatable."""
        self.channels, self.rate = channels, rate = (
            _within("channels", channels, CHANNELS),
            _within("rate", rate, RATES),
        )
        Options(model=model)
        if not isinstance(recognizer, str | RecognizerChoice):
            raise MlbeamError("recognizer: a stream loads it in another process, so it takes a name, not an object")
        choice = RecognizerChoice.parse(recognizer) if isinstance(recognizer, str) else recognizer
        self._bank = bank = live_bank(rate)
        frequencies = bank.frequencies(rate)[:MOST_BINS]
        counts = default_taps(frequencies, channels)
        if taps is not None:
            counts[:] = _within(f"taps for {channels} channels", taps, (1, MOST_WEIGHTS // channels))

        self._head_start = start = None if weights is None else self._start_from(weights, len(frequencies))
        shifts = start.shifts if start else np.zeros(channels, int)
        self.delay: float = (bank.size + int(shifts.max())) / rate  # seconds from a sample's arrival to its output
        if self.delay > MOST_DELAY_SECONDS:
            raise MlbeamError(
                f"the weights' microphones lie so far apart that the delay would be {self.delay:.3f} s, "
                f"past the limit of {MOST_DELAY_SECONDS} s"
            )
        self.refinements = 0  # that have reached the output

        self._offsets = shifts - shifts.min()  # of each channel's frame in `_input`
        self._input = np.zeros((channels, bank.size - bank.hop - shifts.min()), np.float32)
        self._overlap = np.zeros(bank.size, np.float32)
        self._taken, self._made = 0, bank.hop - bank.size
        self._closed = self._warned = False
        self._watch = Watch(frequencies, channels, int(start.channels[0]) if start else 0)
        self._gsc, self._polisher = RecursiveGsc(frequencies, channels, counts), Polisher(len(frequencies))
        self._threads = ThreadpoolController()
        self._refiner = None if model == "none" else Refiner(choice, model, wait=wait)

    @property
    def dropped(self) -> dict[int, str]:
        """The channels that are left out at present, and why."""
        return dict(self._watch.causes)

    def process(self, chunk: ArrayLike) -> np.ndarray:
        """Take (channels, samples), and return the samples that are ready: float32, with integers at full scale 1."""
        if self._closed:
            raise MlbeamError("the stream is closed")
        samples = self._checked(chunk)
        self._taken += samples.shape[1]
        return self._advance(samples)

    def close(self) -> np.ndarray:
        """End the stream and its recognizer, and return the rest of the output."""
        if self._closed:
            return np.zeros(0, np.float32)
        try:
            if self._refiner:
                self._refiner.check_loaded()
        finally:
            self.__exit__()
        owed = self._taken - max(self._made, 0)
        return self._advance(np.zeros((self.channels, round(self.delay * self.rate)), np.float32))[:owed]

    flush = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        if self._refiner:
            self._refiner.stop()
            self._refiner = None

    def _start_from(self, weights: Weights | str | Path, bins: int) -> HeadStart:
        weights = weights if isinstance(weights, Weights) else load_weights(weights)
        if (weights.channels, weights.rate) != (self.channels, self.rate):
            raise MlbeamError(
                f"the stream has {self.channels} channels at {self.rate} Hz, "
                f"but the weights are for {weights.channels} channels at {weights.rate} Hz"
            )
        return HeadStart(weights.beamformer, self.rate, self.channels, bins)

    def _checked(self, chunk: ArrayLike) -> np.ndarray:
        wanted = f"chunk: must be real numbers shaped ({self.channels}, samples)"
        try:
            samples = np.asarray(chunk)
        except ValueError as error:
            raise MlbeamError(f"{wanted}, but its channels differ in length") from error
        if samples.ndim != 2 or len(samples) != self.channels or samples.dtype.kind not in "fiu":
            raise MlbeamError(f"{wanted}, not {samples.dtype} {samples.shape}")
        with np.errstate(over="ignore"):
            samples = to_float(samples)
        if not (sound := np.abs(samples) < LARGEST_SAMPLE).all():
            if not self._warned:
                log.warning("samples that are NaN, infinite or past %g are read as zero", LARGEST_SAMPLE)
            samples[~sound], self._warned = 0, True
        return samples

    def _advance(self, samples: np.ndarray) -> np.ndarray:
        bank, waiting = self._bank, np.concatenate([self._input, samples], axis=1)
        count = max((waiting.shape[1] - bank.size - self._offsets.max()) // bank.hop + 1, 0)
        ready = np.empty((count, bank.hop), np.float32)
        early = max(-self._made, 0)  # the first frames begin before the audio does
        with self._threads.limit(limits=1):
            for index in range(count):
                firsts = index * bank.hop + self._offsets
                frames = np.array([row[first : first + bank.size] for row, first in zip(waiting, firsts, strict=True)])
                self._overlap += self._through(frames)
                ready[index] = self._overlap[: bank.hop]
                self._overlap = np.concatenate([self._overlap[bank.hop :], np.zeros(bank.hop, np.float32)])
                self._made += bank.hop
        self._input = waiting[:, count * bank.hop :].copy()
        return ready.ravel()[early:]

    def _through(self, frames: np.ndarray) -> np.ndarray:
        """One frame of every channel to one frame of the output."""
        bank, watch, gsc = self._bank, self._watch, self._gsc
        frame = bank.to_spectra(frames - frames.mean(axis=1, keepdims=True, dtype=float))[:, :MOST_BINS].T
        frame = frame.astype(np.complex64)
        self._screen(frame, np.ptp(frames[:, -bank.hop :], axis=1) == 0)
        frame *= watch.usable
        output = bounded(gsc.output(frame), frame)
        gsc.learn(output if watch.informative else None)
        if self._head_start:
            given = bounded(self._head_start.output(frame), frame)
            if watch.informative and self._head_start.overtaken(given, output):
                self._head_start = None
            output = given
        else:
            output = output * gsc.make_up
        if self._refiner and (polish := self._refiner.hear(output if watch.informative else None, watch.pause)):
            self._polisher.polish = polish
            self.refinements += 1
        return bank.to_frames(self._polisher(output, watch.informative))

    def _screen(self, frame: np.ndarray, stuck: np.ndarray) -> None:
        watch, before = self._watch, self._watch.usable
        watch.observe(frame, stuck)
        self._gsc.reference, self._gsc.spoken = watch.reference, watch.spoken
        if (before == watch.usable).all():
            return
        seconds = (self._made + self._bank.size) / self.rate
        lost, back = np.flatnonzero(before & ~watch.usable).tolist(), np.flatnonzero(watch.usable & ~before).tolist()
        for channel in back:
            log.warning("%.1f s: channel %d is back; adapting afresh", seconds, channel + 1)
        for channel in lost:
            log.warning("%.1f s: dropped channel %d: %s", seconds, channel + 1, watch.causes[channel])
        # Of two channels that have become the same, there is no telling which has changed.
        if back or any(watch.causes[channel] == DUPLICATE for channel in lost):
            self._gsc.restart()
        if lost:
            self._gsc.drop(lost)
        if self._head_start and np.isin(lost, self._head_start.channels).any():
            log.warning("%.1f s: the weights need that channel; going on without them", seconds)
            self._head_start = None


def _within(name: str, value: object, limits: tuple[int, int]) -> int:
    if not isinstance(value, int | float | np.integer) or value % 1 or not limits[0] <= value <= limits[1]:
        raise MlbeamError(f"{name}: {value!r} is outside a stream's limits, whole numbers {limits[0]} to {limits[1]}")
    return int(value)
