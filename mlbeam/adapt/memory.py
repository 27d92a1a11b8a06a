"""Talkers whom the recognizer has heard enough of. Their later audio needs only the closed form."""

from dataclasses import dataclass, replace

import numpy as np

from mlbeam.adapt.fitted import Weights
from mlbeam.adapt.transform import Transform
from mlbeam.adapt.voice import Voice
from mlbeam.beamformers.weights import Beamformer
from mlbeam.frontend.filter_bank import power

ENOUGH_SECONDS = 20.0
REUSES = 4  # times what was heard; then the recognizer listens again, as a like voice may have taken the place
SAME_PLACE = 0.85  # squared cosine between steering vectors
BAND = (500, 4000)  # Hz
MOST_TALKERS = 12


@dataclass(eq=False)
class Talker:
    channels: np.ndarray
    steering: np.ndarray  # (bins, channels)
    transform: Transform
    denoised: bool
    voice: Voice  # of all that the recognizer heard
    served: float = 0.0


class Memory:
    def __init__(self) -> None:
        self._talkers: list[Talker] = []

    def keep(self, weights: Weights, voice: Voice) -> None:
        """Short scenes in one place add up, as with short turns or many channels."""
        beamformer, transform = weights.beamformer, weights.transform
        if not transform or voice.seconds < ENOUGH_SECONDS / 4:  # that would be mostly its prior
            return
        if last := self._find(beamformer, voice):
            self._talkers.remove(last)
        if last and last.voice.seconds < ENOUGH_SECONDS and last.denoised == weights.denoised:
            seconds = last.voice.seconds, voice.seconds
            matrix = np.average([last.transform.matrix, transform.matrix], axis=0, weights=seconds)
            transform, voice = replace(transform, matrix=matrix), last.voice.joined(voice)
        talker = Talker(beamformer.wiring.channels, beamformer.steering, transform, weights.denoised, voice)
        self._talkers = [talker, *self._talkers[: MOST_TALKERS - 1]]

    def recall(self, beamformer: Beamformer, voice: Voice) -> Talker | None:
        """Who was last heard with this voice in the place that `beamformer` looks at, to serve for this scene too."""
        talker = self._find(beamformer, voice)
        if not talker or talker.voice.seconds < ENOUGH_SECONDS or talker.served >= REUSES * talker.voice.seconds:
            return None
        talker.served += voice.seconds
        return talker

    def _find(self, beamformer: Beamformer, voice: Voice) -> Talker | None:
        there = (talker for talker in self._talkers if _likeness(talker, beamformer) > SAME_PLACE)
        return next((talker for talker in there if talker.voice.resembles(voice)), None)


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
