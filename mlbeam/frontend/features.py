"""One front end, described by data, with a hand-derived gradient.

    waveform -> frames -> spectra -> mel energies -> log -> cepstra -> mean removal -> dynamic features

Each step that has a gradient returns its value and a `pullback`, which maps the gradient at its output to the gradient
at its input. The gradient of a real loss at a complex value z is dL/dRe(z) + i dL/dIm(z). Time is the first axis.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from mlbeam.frontend.filter_bank import overlap_add, power, rfft_pullback
from mlbeam.frontend.noise_tracker import suppression_gain

Pullback = Callable[[np.ndarray], np.ndarray]
SAMPLE_SCALE = 32768  # recognizers take samples at the scale of 16-bit integers


@dataclass(frozen=True, eq=False)
class FrontEnd:
    """A recognizer's features. `sphinx_front_end` and `kaldi_front_end` fill it from their configuration files."""

    rate: int
    shift: int
    window: np.ndarray
    fft_size: int
    edges: Literal["pad", "snip", "mirror"]  # how the frames at the ends are made
    preemphasis: float
    preemphasis_in_frame: bool
    remove_dc: bool
    mel: np.ndarray  # (bands, bins)
    track_noise: bool
    log_offset: float
    log_floor: float
    dct: np.ndarray  # (cepstra, columns of `energies`), lifter included; the identity for filter-bank features
    energy: Literal["none", "raw", "windowed"] = "none"  # where the log energy that takes column 0 is measured
    energy_floor: float = 0.0
    dynamics: np.ndarray | None = None  # (2 context + 1, cepstra, features): a linear map of neighbouring frames
    mean_removal: Literal["none", "utterance", "speaker"] = "none"

    def frame_count(self, samples: int) -> int:
        whole = max((samples - len(self.window)) // self.shift + 1, 0)
        return {"pad": whole + 1, "snip": whole, "mirror": (samples + self.shift // 2) // self.shift}[self.edges]

    def frame_centres(self, count: int) -> np.ndarray:
        """In samples."""
        return np.arange(count) * self.shift + (self.shift if self.edges == "mirror" else len(self.window)) / 2

    def cepstra(self, waveform: np.ndarray) -> np.ndarray:
        """Static features, (frames, cepstra), before mean removal."""
        return self.to_cepstra(self.log_energies(self.energies(waveform)[0])[0])[0]

    def energies(self, waveform: np.ndarray) -> tuple[np.ndarray, Pullback]:
        """Mel energies (eq. 9 before its log). With `energy`, the frame's own comes first as one more column."""
        raw, framing_pullback = self._frames(waveform)
        windowed = self._shaped(raw)
        spectra = fft.rfft(windowed, self.fft_size)
        mel = self.mel.astype(raw.dtype)
        bands = power(spectra) @ mel.T
        if self.energy != "none":
            bands = np.column_stack([np.sum((raw if self.energy == "raw" else windowed) ** 2, axis=1), bands])

        def pullback(gradient: np.ndarray) -> np.ndarray:
            own = 2 * gradient[:, :1]
            at_spectra = (2 * gradient[:, -len(mel) :] @ mel) * spectra
            at_frames = rfft_pullback(at_spectra, self.fft_size)[:, : len(self.window)]
            if self.energy == "windowed":
                at_frames += own * windowed
            at_frames *= self.window.astype(at_frames.dtype)
            if self.preemphasis_in_frame:
                at_frames = _preemphasis_pullback(at_frames, self.preemphasis, repeat_first=True)
            if self.energy == "raw":
                at_frames += own * raw
            return framing_pullback(at_frames)

        return bands, pullback

    def bands_at(self, frequencies: np.ndarray) -> np.ndarray:
        """(bands, frequencies): the mel triangles on another filter bank's bins."""
        own = np.arange(self.mel.shape[1]) * self.rate / self.fft_size
        return np.array([np.interp(frequencies, own, band) for band in self.mel])

    def noise_gain(self, energies: np.ndarray) -> np.ndarray:
        """What the front end's own noise removal multiplies the energies by."""
        if not self.track_noise or not len(energies):
            return np.ones_like(energies)
        return suppression_gain(energies.astype(np.float64)).astype(energies.dtype)

    def log_energies(self, energies: np.ndarray, gain: np.ndarray | None = None) -> tuple[np.ndarray, Pullback]:
        """Eqs. 9 and 12. The noise tracker jumps, so the pullback holds its `gain` fixed."""
        held = self.noise_gain(energies) if gain is None else gain
        floor = np.full(energies.shape[1], self.log_floor, energies.dtype)
        if self.energy != "none":
            floor[0] = max(self.log_floor, self.energy_floor)
        floored = np.maximum(energies * held + self.log_offset, floor)
        return np.log(floored), lambda gradient: gradient * held / floored * (floored > floor)

    def to_cepstra(self, log_energies: np.ndarray) -> tuple[np.ndarray, Pullback]:
        """Eqs. 14 and 16."""
        dct = self.dct.astype(log_energies.dtype)
        return log_energies @ dct.T, lambda gradient: gradient @ dct

    def centring(self, cepstra: Sequence[np.ndarray]) -> Centring:
        """The mean removal for one speaker's utterances."""
        lengths = [len(own) for own in cepstra]
        joined = np.concatenate(cepstra)
        if self.mean_removal == "utterance":
            # pocketsphinx leaves digital silence out of the mean.
            return Centring(lengths, (joined[:, 0] >= 0).astype(joined.dtype))
        return Centring([len(joined)], np.full(len(joined), self.mean_removal == "speaker", joined.dtype))

    def with_dynamics(self, centred: np.ndarray, lengths: Sequence[int]) -> tuple[np.ndarray, Pullback]:
        """What the acoustic model scores, for utterances of the given lengths laid end to end."""
        if self.dynamics is None:
            return centred, lambda gradient: gradient
        width = len(self.dynamics)
        matrix = self.dynamics.reshape(width * centred.shape[1], -1).astype(centred.dtype)
        rows = neighbours(lengths, width // 2)

        def pullback(gradient: np.ndarray) -> np.ndarray:
            spliced = (gradient @ matrix.T).reshape(rows.size, -1)
            columns = [np.bincount(rows.ravel(), column, len(centred)) for column in spliced.T]
            return np.stack(columns, axis=1).astype(centred.dtype)

        return centred[rows].reshape(len(centred), len(matrix)) @ matrix, pullback

    def features(self, cepstra: Sequence[np.ndarray]) -> list[np.ndarray]:
        """What the acoustic model scores, for each of one speaker's utterances."""
        lengths = [len(own) for own in cepstra]
        joined, _ = self.with_dynamics(self.centring(cepstra)(np.concatenate(cepstra)), lengths)
        return np.split(joined, np.cumsum(lengths)[:-1])

    def _frames(self, waveform: np.ndarray) -> tuple[np.ndarray, Pullback]:
        samples, size, count = len(waveform), len(self.window), self.frame_count(len(waveform))
        signal = waveform * SAMPLE_SCALE
        if not self.preemphasis_in_frame:
            signal = _preemphasis(signal, self.preemphasis, repeat_first=False)
        before = size // 2 - self.shift // 2 if self.edges == "mirror" else 0
        margins = (before, max(max(count - 1, 0) * self.shift + size - before - samples, 0))
        padded = np.pad(signal, margins, "symmetric") if self.edges == "mirror" else np.pad(signal, margins)
        frames = self._without_dc(sliding_window_view(padded, size)[:: self.shift][:count])

        def pullback(gradient: np.ndarray) -> np.ndarray:
            summed = overlap_add(self._without_dc(gradient), self.shift, len(padded))
            if self.edges == "mirror":
                summed = np.bincount(np.pad(np.arange(samples), margins, "symmetric"), summed).astype(summed.dtype)
            summed = summed[:samples]
            if not self.preemphasis_in_frame:
                summed = _preemphasis_pullback(summed, self.preemphasis, repeat_first=False)
            return summed * SAMPLE_SCALE

        return frames, pullback

    def _without_dc(self, frames: np.ndarray) -> np.ndarray:
        return frames - frames.mean(axis=1, keepdims=True) if self.remove_dc else frames

    def _shaped(self, frames: np.ndarray) -> np.ndarray:
        if self.preemphasis_in_frame:
            frames = _preemphasis(frames, self.preemphasis, repeat_first=True)
        return frames * self.window.astype(frames.dtype)


@dataclass(frozen=True)
class Centring:
    """Subtracts, within each run of frames, the mean of the frames that count."""

    lengths: Sequence[int]
    counted: np.ndarray

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        return np.concatenate([run - share @ run for run, share in self._runs(frames)])

    def pullback(self, gradient: np.ndarray) -> np.ndarray:
        return np.concatenate([run - np.outer(share, run.sum(axis=0)) for run, share in self._runs(gradient)])

    def _runs(self, frames: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        cuts = np.cumsum(self.lengths)[:-1]
        shares = [counted / max(counted.sum(), 1) for counted in np.split(self.counted, cuts)]
        return list(zip(np.split(frames, cuts), shares, strict=True))


def neighbours(lengths: Sequence[int], context: int) -> np.ndarray:
    """(frames, 2 context + 1): the rows around each frame, held inside its own utterance."""
    ends = np.cumsum(lengths)
    first, last = np.repeat(ends - lengths, lengths)[:, None], np.repeat(ends - 1, lengths)[:, None]
    return np.clip(np.arange(ends[-1])[:, None] + np.arange(-context, context + 1), first, last)


def delta_dynamics(kernels: Sequence[Sequence[float] | np.ndarray], cepstra: int) -> np.ndarray:
    """The `dynamics` that applies each centred kernel to every cepstrum, and puts the results side by side."""
    width = max(map(len, kernels))
    taps = np.array([np.pad(np.asarray(kernel, float), (width - len(kernel)) // 2) for kernel in kernels])
    return np.einsum("kw,ij->wikj", taps, np.eye(cepstra)).reshape(width, cepstra, -1)


def _preemphasis(signal: np.ndarray, factor: float, *, repeat_first: bool) -> np.ndarray:
    result = signal.copy()
    result[..., 1:] -= factor * signal[..., :-1]
    result[..., :1] *= 1 - factor * repeat_first
    return result


def _preemphasis_pullback(gradient: np.ndarray, factor: float, *, repeat_first: bool) -> np.ndarray:
    result = gradient.copy()
    result[..., :1] *= 1 - factor * repeat_first
    result[..., :-1] -= factor * gradient[..., 1:]
    return result
