"""One speaker's words, decoded under an acoustic model that is fitted to the rest of their speech.

An utterance never helps to fit the mixtures that decode it: that would only teach them its own mistakes. The speaker's
matrix has too few numbers to learn those, so it takes all the speech that has words.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from mlbeam.adapt.e_step import informative
from mlbeam.auxiliary.speaker_matrix import fit_matrix
from mlbeam.auxiliary.speaker_mixtures import fit_to_speaker
from mlbeam.recognizers.protocol import Recognizer, Word

LEAST_SECONDS = 5.0  # to fit to; less gains nothing
ENOUGH_SECONDS = 20.0  # with this much heard before, a pool is decoded once
MOST_SECONDS = 180.0  # the latest that are kept
FOLDS = 3


@dataclass
class _Heard:
    recognizer: Recognizer
    cepstra: Sequence[np.ndarray]
    words: list[list[Word]]

    @cached_property
    def frames(self) -> tuple[np.ndarray, np.ndarray]:
        """The features and states along the words. A speaker's last utterances are never asked for them."""
        transcripts = [" ".join(word.text for word in own) for own in self.words]
        features, states = [np.zeros((0, self.recognizer.mixtures.dimension), np.float32)], [np.zeros(0, int)]
        aligned = self.recognizer.align(self.cepstra, transcripts)
        for own, path in zip(self.recognizer.front_end.features(self.cepstra), aligned, strict=True):
            if path is not None:
                features.append(own[counted := informative(path)])
                states.append(path[counted])
        return np.concatenate(features), np.concatenate(states)


class Transcriber:
    def __init__(self, recognizer: Recognizer, *, adapting: bool) -> None:
        self.recognizer = recognizer
        self._decode_under = getattr(recognizer, "decode_under", None) if adapting else None
        self.fits_matrix = bool(self._decode_under and getattr(recognizer, "maps_features", False))
        self._matrix: np.ndarray | None = None  # each fit goes on from the last
        self._frame_rate = recognizer.front_end.rate / recognizer.front_end.shift
        self._earlier: list[_Heard] = []

    def __call__(self, cepstra: Sequence[np.ndarray], for_speaker: Sequence[np.ndarray]) -> list[list[Word]]:
        """The words of the speaker's next utterances. The speaker's model gets the cepstra `for_speaker`."""
        if not self._decode_under:
            return self.recognizer.decode(cepstra)
        runs = _folds(cepstra, 1 if self._seconds(self._earlier) >= ENOUGH_SECONDS else FOLDS)
        folds = [(cepstra[run], for_speaker[run]) for run in runs]
        heard: list[_Heard] = []
        for fold in folds:
            heard.append(self._hear(*fold, heard))
        for index, fold in enumerate(folds[:-1]):  # again, now that there are words for what follows them
            if self._seconds(heard[index + 1 :]) >= LEAST_SECONDS:
                heard[index] = self._hear(*fold, heard[:index] + heard[index + 1 :], [heard[index]])
        self._earlier += heard
        while self._seconds(self._earlier[1:]) >= MOST_SECONDS:
            del self._earlier[0]
        return list(chain.from_iterable(own.words for own in heard))

    def _hear(
        self,
        for_stock: Sequence[np.ndarray],
        cepstra: Sequence[np.ndarray],
        others: Sequence[_Heard],
        itself: Sequence[_Heard] = (),
    ) -> _Heard:
        recognizer, stock, teachers = self.recognizer, self.recognizer.mixtures, [*self._earlier, *others]
        if not self._decode_under or sum(len(own.frames[1]) for own in teachers) < LEAST_SECONDS * self._frame_rate:
            return _Heard(recognizer, cepstra, recognizer.decode(for_stock))
        features, states = _joined(teachers)
        if not self.fits_matrix:
            return _Heard(recognizer, cepstra, self._decode_under(fit_to_speaker(stock, features, states), cepstra))
        start = np.eye(stock.dimension) if self._matrix is None else self._matrix
        self._matrix = fit_matrix(stock, *_joined([*teachers, *itself]), start)
        mixtures = fit_to_speaker(stock, features @ self._matrix, states)
        return _Heard(recognizer, cepstra, self._decode_under(mixtures, cepstra, self._matrix))

    def _seconds(self, heard: Sequence[_Heard]) -> float:
        return sum(len(cepstra) for own in heard for cepstra in own.cepstra) / self._frame_rate


def _joined(heard: Sequence[_Heard]) -> tuple[np.ndarray, np.ndarray]:
    features, states = zip(*(own.frames for own in heard), strict=True)
    return np.concatenate(features), np.concatenate(states)


def _folds(cepstra: Sequence[np.ndarray], count: int) -> list[slice]:
    """At most `count` runs of utterances, of like duration."""
    lengths = np.array([len(own) for own in cepstra])
    places = (np.cumsum(lengths) - lengths / 2) * count // (lengths.sum() + 1)
    return [slice(*edges) for edges in pairwise([*np.unique(places, return_index=True)[1], len(cepstra)])]
