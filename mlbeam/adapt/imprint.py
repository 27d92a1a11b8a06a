"""Carrying a change of the cepstra into the audio, as a smooth gain."""

import numpy as np
from scipy import fft

from mlbeam.frontend.features import FrontEnd
from mlbeam.frontend.filter_bank import FilterBank

PASSES = 2
MOST_LOG_GAIN = 5.0
# How much of the change to a frame's level, and to the detail of its spectrum, reaches the audio. Level and tilt
# move by many dB for little gain to the recognizer that steered, and any other recognizer pays for each dB.
AUDIO_SHARES = (0.25, 0.8)
FIRST_DETAIL = 6  # the cepstrum from which the second share holds


def to_log_gain(front_end: FrontEnd, frequencies: np.ndarray) -> np.ndarray:
    """(cepstra, frequencies): the log of the power gain that moves each cepstrum by one."""
    mel = front_end.mel
    centres = mel @ np.arange(mel.shape[1]) / mel.sum(axis=1) * front_end.rate / front_end.fft_size
    to_bins = np.array([np.interp(frequencies, centres, band) for band in np.eye(len(mel))])
    return np.linalg.pinv(_from_bands(front_end)) @ to_bins


def restrained(change: np.ndarray, front_end: FrontEnd, shares: np.ndarray) -> np.ndarray:
    """A change of (frames, cepstra), scaled by the first share in its level and by the second in its detail."""
    from_bands = _from_bands(front_end)
    ripples = fft.dct(change @ np.linalg.pinv(from_bands), norm="ortho")  # the features need not be cepstra
    ripples *= np.interp(np.arange(len(from_bands)), [0, FIRST_DETAIL], shares)
    return np.asarray(fft.idct(ripples, norm="ortho") @ from_bands, change.dtype)


def _from_bands(front_end: FrontEnd) -> np.ndarray:
    """(bands, cepstra). A frame's own energy, where it stands in for c0, moves with all the bands together."""
    bands = len(front_end.mel)
    columns = np.eye(bands) if front_end.energy == "none" else np.vstack([np.full(bands, 1 / bands), np.eye(bands)])
    return np.asarray(front_end.dct @ columns).T


def imprint(waveform: np.ndarray, cepstra: np.ndarray, front_end: FrontEnd) -> np.ndarray:
    """The waveform under a smooth gain, such that the front end finds `cepstra` in it, up to their mean."""
    if len(cepstra) < 2:
        return waveform
    bank = FilterBank(2 * front_end.shift, front_end.shift // 2, 2 * front_end.shift)
    log_gains = to_log_gain(front_end, bank.frequencies(front_end.rate)).astype(waveform.dtype)
    spectra = bank.analyse(waveform)
    change = np.zeros((len(spectra), cepstra.shape[1]), waveform.dtype)
    for _ in range(PASSES):
        missing = cepstra - front_end.cepstra(waveform)[: len(cepstra)]
        missing -= np.median(missing, axis=0)
        for column, values in zip(change.T, missing.T, strict=True):
            column += np.interp(bank.frame_centres(len(spectra)), front_end.frame_centres(len(cepstra)), values)
        gain = np.exp(0.5 * np.clip(change @ log_gains, -MOST_LOG_GAIN, MOST_LOG_GAIN))
        waveform = bank.synthesise(spectra * gain, len(waveform))
    return waveform
