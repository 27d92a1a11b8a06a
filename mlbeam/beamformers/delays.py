"""Arrival delays and polarity without geometry, by the generalized cross-correlation with phase transform."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from mlbeam.beamformers.statistics import TINY
from mlbeam.frontend.filter_bank import FilterBank, power

MAX_DELAY_SECONDS = 0.064  # 22 metres
LOUDEST_FRAMES = 40
OVERSAMPLING = 8
BAND = (100, 7000)  # Hz
POLARITY_MARGIN = 1.25  # an inverted channel is rare, and a reflection can pass for one


@dataclass(frozen=True)
class Arrivals:
    delays: np.ndarray  # (channels,) seconds after the first channel
    polarity: np.ndarray  # (channels,) 1 or -1
    correlation: np.ndarray  # (channels,) the height of the peak, up to 1

    def steering(self, frequencies: np.ndarray) -> np.ndarray:
        """Eq. 2: (bins, channels)."""
        return self.polarity * np.exp(-2j * np.pi * np.outer(frequencies, self.delays))

    def shares(self) -> np.ndarray:
        """Delay-and-sum's weight for each channel: one that agrees less with the reference holds more noise."""
        agreement = np.maximum(self.correlation, 1e-3)
        agreement[0] = agreement[1:].max(initial=1e-3)
        return agreement / agreement.sum()


def estimate_arrivals(audio: np.ndarray, rate: int) -> Arrivals:
    """Uses the loudest frames, which are the talker's and not the background's."""
    reach = fft.next_fast_len(round(MAX_DELAY_SECONDS * rate), real=True)
    bank = FilterBank(4 * reach, reach, 4 * reach)
    frames = bank.frames(audio)
    loudness = np.sum((np.diff(frames[0]) * bank.window[1:].astype(audio.dtype)) ** 2, axis=1)
    spectra = bank.to_spectra(frames[:, np.argsort(-loudness)[: min(LOUDEST_FRAMES, len(loudness) // 2 + 1)]])
    frequencies = bank.frequencies(rate)
    level = power(spectra[0]).mean(axis=0)
    heard = (frequencies > BAND[0]) & (frequencies < BAND[1]) & (level > 1e-7 * level.max())
    phases = spectra / (np.abs(spectra) + TINY)
    return peak_arrivals(np.mean(phases * phases[0].conj(), axis=1), heard, rate)


def peak_arrivals(phases: np.ndarray, weights: np.ndarray, rate: float) -> Arrivals:
    """The delays, up to a quarter of a frame, that best fit (channels, bins) of phases against the first channel."""
    size = 2 * (len(weights) - 1) * OVERSAMPLING
    span = size // 4
    curves = fft.irfft(phases * (weights * size / (2 * weights.sum() + TINY)), size)
    curves = np.roll(curves, span, axis=1)[:, : 2 * span + 1]
    polarity = np.where(-curves.min(axis=1) > POLARITY_MARGIN * curves.max(axis=1), -1, 1)
    curves = curves * polarity[:, None]
    curves[:, span] += 1e-9  # a silent channel gets no delay
    peaks = curves[:, 1:-1].argmax(axis=1) + 1
    before, top, after = (curves[np.arange(len(curves)), peaks + offset] for offset in (-1, 0, 1))
    fraction = np.clip(0.5 * (after - before) / np.maximum(2 * top - before - after, TINY), -0.5, 0.5)
    delays = (peaks + fraction - span) / (OVERSAMPLING * rate)
    return Arrivals(delays - delays[0], polarity, top)


def advanced(audio: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Each channel moved earlier by its whole number of samples."""
    if not shifts.any():
        return audio
    reach, length = int(np.abs(shifts).max()), audio.shape[1]
    return np.array([np.pad(row, reach)[reach + shift :][:length] for row, shift in zip(audio, shifts, strict=True)])
