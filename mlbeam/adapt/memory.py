"""Talkers whom the recognizer has heard enough of. Their later audio needs only the closed form."""

from dataclasses import dataclass

import numpy as np

from mlbeam.adapt.fitted import Weights
from mlbeam.adapt.transform import Transform
from mlbeam.beamformers.weights import Beamformer
from mlbeam.frontend.filter_bank import power

ENOUGH_SECONDS = 20.0
REUSES = 4  # then the recognizer listens again, in case the voice has changed and the place has not
SAME_PLACE = 0.85  # squared cosine between steering vectors
BAND = (500, 4000)  # Hz
MOST_TALKERS = 12


@dataclass
class Talker:
    channels: np.ndarray
    steering: np.ndarray  # (bins, channels)
    transform: Transform
    denoised: bool
    reuses: int = REUSES


class Memory:
    def __init__(self) -> None:
        self._talkers: list[Talker] = []

    def keep(self, weights: Weights, seconds: float) -> None:
        if weights.transform and seconds >= ENOUGH_SECONDS:
            beamformer = weights.beamformer
            talker = Talker(beamformer.wiring.channels, beamformer.steering, weights.transform, weights.denoised)
            self._talkers = [talker, *self._talkers[: MOST_TALKERS - 1]]

    def recall(self, beamformer: Beamformer) -> Talker | None:
        """Who was last heard in the place that `beamformer` looks at."""
        for talker in self._talkers:
            if _likeness(talker, beamformer) > SAME_PLACE:
                talker.reuses -= 1
                return talker if talker.reuses >= 0 else None
        return None


def _likeness(talker: Talker, beamformer: Beamformer) -> float:
    shared, then, now = np.intersect1d(talker.channels, beamformer.wiring.channels, return_indices=True)
    if len(shared) < 2:
        return 0.0
    frequencies = beamformer.wiring.frequencies
    band = (frequencies > BAND[0]) & (frequencies < BAND[1])
    first, second = talker.steering[band][:, then], beamformer.steering[band][:, now]
    return float(
        np.mean(power(np.vecdot(first, second)) / (power(first).sum(axis=1) * power(second).sum(axis=1) + 1e-20))
    )
