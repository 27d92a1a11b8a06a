"""The spectral subtraction that pocketsphinx applies to mel energies under `-remove_noise`.

It is plain numpy because numba takes longer to load than this takes on several minutes of audio.
"""

import numpy as np

POWER_MEMORY = 0.7
RISING_MEMORY, FALLING_MEMORY = 0.995, 0.5
PEAK_DECAY, MASKED_SHARE = 0.85, 0.2
GAIN_RANGE = 20.0
BAND_REACH = 4


def suppression_gain(energies: np.ndarray) -> np.ndarray:
    """The gain for each of (frames, bands), the tracker starting afresh."""
    power = _follow(energies, energies[0], POWER_MEMORY, POWER_MEMORY)
    first = energies[0] / GAIN_RANGE
    speech = np.maximum(power - _follow(power, first, RISING_MEMORY, FALLING_MEMORY), 1.0)
    floor = _follow(speech, first, RISING_MEMORY, FALLING_MEMORY)

    decay = np.arange(len(speech))[:, None] * np.log(PEAK_DECAY)
    peak = np.zeros_like(speech)  # of the earlier frames
    peak[1:] = np.exp(np.maximum.accumulate(np.log(speech) - decay)[:-1] + decay[1:])
    kept = np.maximum(np.where(speech < PEAK_DECAY * peak, MASKED_SHARE * peak, speech), floor)

    gain = np.maximum(kept / np.maximum(power, kept / GAIN_RANGE), 1 / GAIN_RANGE)
    bands = np.arange(energies.shape[1])
    near = np.abs(bands[:, None] - bands) <= BAND_REACH
    return gain @ (near / near.sum(axis=0))


def _follow(values: np.ndarray, envelope: np.ndarray, rising: float, falling: float) -> np.ndarray:
    """A running mean that keeps more of itself, or as much, when `values` lie above it."""
    followed = np.empty_like(values)
    for row, up, down in zip(followed, (1 - rising) * values, (1 - falling) * values, strict=True):
        envelope = np.minimum(rising * envelope + up, falling * envelope + down, out=row)
    return followed
