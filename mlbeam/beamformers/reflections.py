"""A correction for the talker's early reflections, which need finer bins than the beamformer has.

Within a bin, reflections turn the steering vector and carve notches. So the talker leaks into the blocked streams, and
the output is coloured. Both are mended on long frames, and the result is carried back as taps before and after the
present frame.
"""

from dataclasses import replace

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d

from mlbeam.beamformers.closed_form import Observation, distortionless
from mlbeam.beamformers.statistics import TINY, apply_filters, combine, covariance, loaded
from mlbeam.beamformers.weights import LEAD, Beamformer
from mlbeam.frontend.filter_bank import FilterBank, power

STRETCHES = (4, 2)  # of the beamformer's frames: the first that there is enough audio for
FRAMES_PER_STREAM = 14
LOADING = 1e-4
FLATTENING = 0.6  # of the ripple; the rest is the talker's own
HALF_TRUSTED_FRAMES = 150  # of the beamformer's: in less speech, most of the ripple is harmonics
ENVELOPE_HERTZ, LOWEST_HERTZ = 160, 100


def with_reflections(beamformer: Beamformer, blocked: np.ndarray, seen: Observation) -> Beamformer:
    """`blocked` is the filters, (bins, streams, taps, channels), of some streams that block the talker."""
    bank, filters = beamformer.wiring.bank, np.concatenate([beamformer.filters[:, None], blocked], axis=1)
    frames = int(seen.own.sum())
    stretch = next((own for own in STRETCHES if frames >= own * FRAMES_PER_STREAM * filters.shape[1]), None)
    if stretch is None or seen.dry:
        return beamformer
    long = FilterBank(stretch * bank.size, stretch * bank.hop, stretch * bank.fft_size)
    fine = _on_long_frames(apply_filters(filters, seen.subbands), seen, bank, long)
    weights = _refocused(fine)
    share = FLATTENING * frames / (frames + HALF_TRUSTED_FRAMES)
    weights *= _flattening(combine(weights, fine.subbands)[:, fine.own], fine.frequencies, share)[:, None]
    weights[:, 0] -= 1
    return replace(beamformer, reflections=chained(as_taps(weights, bank), filters))


def _on_long_frames(streams: np.ndarray, seen: Observation, bank: FilterBank, long: FilterBank) -> Observation:
    count = streams.shape[2]
    subbands = long.subbands(np.array([bank.synthesise(own.T, count * bank.hop) for own in streams.swapaxes(0, 1)]))
    nearest = np.searchsorted(bank.frame_centres(count), long.frame_centres(subbands.shape[2])).clip(max=count - 1)
    frequencies = np.linspace(0, seen.frequencies[-1], long.bins)
    return Observation(subbands, frequencies, seen.own[nearest], seen.trust[nearest])


def _refocused(fine: Observation) -> np.ndarray:
    """(bins, streams): the distortionless beamformer of the streams, for the talker as the first one has them."""
    streams = fine.subbands
    emphasis = fine.emphasis(power(streams[:, 0]))
    plain, weighted = covariance(streams, fine.own), covariance(streams, emphasis)
    scale = 1 / np.sqrt(np.einsum("fss->fs", weighted).real + TINY)  # the streams differ widely in level
    plain, weighted = (own * scale[:, :, None] * scale[:, None] for own in (plain, weighted))
    weighted = loaded(weighted, LOADING + float(fine.channels / fine.own.sum()) ** 2)
    # One step from the output's own direction: the eigenvector itself can be a rival's.
    steering = (plain @ np.linalg.solve(weighted, plain[:, :, :1]))[..., 0]
    steering[:, 0] += TINY
    return distortionless(weighted, steering / steering[:, :1]) * scale / scale[:, :1]


def _flattening(output: np.ndarray, frequencies: np.ndarray, share: float) -> np.ndarray:
    """(bins,): a gain against the ripple in the louder frames' mean spectrum. Of least phase, it cancels an echo."""
    logs = np.log(power(output) + TINY)
    loudness = logs[: len(logs) // 2].mean(axis=0)
    mean = logs[:, loudness >= np.median(loudness)].mean(axis=1)
    ripple = gaussian_filter1d(mean, 0.7) - gaussian_filter1d(mean, ENVELOPE_HERTZ / frequencies[1])
    cepstrum = fft.irfft(-share * ripple.clip(-3, 3) * (frequencies > LOWEST_HERTZ))
    cepstrum[0] /= 2
    return np.exp(fft.rfft(cepstrum[: len(cepstrum) // 2], len(cepstrum)))


def as_taps(response: np.ndarray, bank: FilterBank) -> np.ndarray:
    """A response on finer bins, (fine bins, streams), as taps on the bank's: (bins, taps, streams), from LEAD ahead."""
    stretch = (len(response) - 1) // (bank.bins - 1)
    count = stretch * bank.fft_size // bank.hop  # fine bins in the band that a subband's frame rate spans
    around = stretch * np.arange(bank.bins)[:, None] + np.arange(-count // 2, count // 2)
    circle = np.concatenate([response, response[-2:0:-1].conj()])
    lags = np.arange(-LEAD, LEAD + 1)
    waves = np.exp(2j * np.pi * around[:, None] * lags[:, None] / count) * (np.abs(lags) < count / 2)[:, None]
    return waves @ circle[around % len(circle)] / count


def chained(taps: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """(bins, taps, channels): the filters, (bins, streams, taps, channels), and then the taps on their streams."""
    bins, streams, length, channels = filters.shape
    parts = (taps @ filters.reshape(bins, streams, -1)).reshape(bins, -1, length, channels)
    chained = np.zeros((bins, taps.shape[1] + length - 1, channels), np.complex64)
    for lag in range(taps.shape[1]):
        chained[:, lag : lag + length] += parts[:, lag]
    return chained
