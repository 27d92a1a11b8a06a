"""Short-time Fourier filter banks. Spectra are (..., frames, bins)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

CACHED_FRAMES = 96  # transposed while they are still in the cache


@dataclass(frozen=True)
class FilterBank:
    """Frame t ends at sample (t + 1) hop, so that every sample lies under the same number of frames.

    Synthesis undoes analysis exactly.
    """

    size: int
    hop: int
    fft_size: int
    pedestal: float = 0.0  # the window's height at its ends: 0 for Hann, 0.08 for Hamming

    @classmethod
    def named(cls, name: str, rate: int) -> FilterBank:
        """`long`: Hann, 64 ms every 16. `paper`: Hamming, 20 ms every 10, padded to 32."""
        hop = fft.next_fast_len(round(0.016 * rate), real=True)
        if name == "long":
            return cls(4 * hop, hop, 4 * hop)
        return cls(rate // 100 * 2, rate // 100, 2 * hop, pedestal=0.08)

    @property
    def bins(self) -> int:
        return self.fft_size // 2 + 1

    @cached_property
    def window(self) -> np.ndarray:
        return self.pedestal + (1 - self.pedestal) * np.sin(np.pi * (np.arange(self.size) + 0.5) / self.size) ** 2

    @cached_property
    def synthesis_window(self) -> np.ndarray:
        overlapping = np.sum(self.window.reshape(-1, self.hop) ** 2, axis=0)
        return self.window / np.tile(overlapping, self.size // self.hop)

    def frequencies(self, rate: int) -> np.ndarray:
        return np.arange(self.bins) * rate / self.fft_size

    def frame_count(self, samples: int) -> int:
        return (samples + self.size - 1) // self.hop

    def frame_centres(self, count: int) -> np.ndarray:
        """In samples."""
        return (np.arange(count) + 1) * self.hop - self.size / 2

    def frames(self, signal: np.ndarray) -> np.ndarray:
        samples = signal.shape[-1]
        margins = (self.size - self.hop, self.frame_count(samples) * self.hop - samples)
        padded = np.pad(signal, [(0, 0)] * (signal.ndim - 1) + [margins])
        return sliding_window_view(padded, self.size, axis=-1)[..., :: self.hop, :]

    def to_spectra(self, frames: np.ndarray) -> np.ndarray:
        return fft.rfft(frames * self.window.astype(frames.dtype), self.fft_size)

    def to_frames(self, spectra: np.ndarray) -> np.ndarray:
        frames = fft.irfft(spectra, self.fft_size)[..., : self.size]
        return frames * self.synthesis_window.astype(frames.dtype)

    def analyse(self, signal: np.ndarray) -> np.ndarray:
        return self.to_spectra(self.frames(signal))

    def subbands(self, audio: np.ndarray) -> np.ndarray:
        """(channels, samples) as (bins, channels, frames), the layout in which a bin's statistics are one BLAS call."""
        frames = self.frames(audio)
        subbands = np.empty((self.bins, *frames.shape[:2]), np.result_type(audio, 1j))
        for channel, own in enumerate(frames):
            for first in range(0, len(own), CACHED_FRAMES):
                block = slice(first, first + CACHED_FRAMES)
                subbands[:, channel, block] = self.to_spectra(own[block]).T
        return subbands

    def synthesise(self, spectra: np.ndarray, samples: int) -> np.ndarray:
        lead = self.size - self.hop
        return overlap_add(self.to_frames(spectra), self.hop, lead + samples)[..., lead:]

    def synthesis_pullback(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient at the spectra, from the gradient at the samples that `synthesise` made of them."""
        window = (self.synthesis_window * 2 / self.fft_size).astype(gradient.dtype)
        spectra = fft.rfft(self.frames(gradient) * window, self.fft_size)
        spectra[..., [0, -1]] /= 2
        return spectra


def power(spectra: np.ndarray) -> np.ndarray:
    return np.abs(spectra) ** 2


def overlap_add(frames: np.ndarray, hop: int, samples: int) -> np.ndarray:
    """Sum (..., frames, size) into (..., samples), frame t starting at sample t hop."""
    *leading, count, size = frames.shape
    parts = -(-size // hop)
    summed = np.zeros((*leading, max(count + parts, -(-samples // hop)), hop), frames.dtype)
    for part in range(parts):
        columns = frames[..., part * hop : (part + 1) * hop]
        summed[..., part : part + count, : columns.shape[-1]] += columns
    return summed.reshape(*leading, -1)[..., :samples]


def rfft_pullback(gradient: np.ndarray, size: int) -> np.ndarray:
    """The gradient at real frames, from the gradient at their one-sided spectra."""
    scale = np.full(gradient.shape[-1], size / 2, gradient.real.dtype)
    scale[[0] if size % 2 else [0, -1]] = size
    return fft.irfft(gradient * scale, size)
