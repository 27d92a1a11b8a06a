"""The likeliest path through the states of words whose frames are known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlbeam.auxiliary.mixture import MixtureModel
from mlbeam.recognizers.protocol import UNALIGNED


class TimedStates(NamedTuple):
    """One word, or one silence."""

    start: int
    frames: int
    states: np.ndarray


def state_path(mixtures: MixtureModel, features: np.ndarray, words: Sequence[TimedStates]) -> np.ndarray:
    """Each state gets a frame or more, in order. A word with fewer frames than states is left UNALIGNED."""
    path = np.full(len(features), UNALIGNED)
    words = [word for word in words if word.frames >= len(word.states)]
    if not words:
        return path
    # Each state can have only those frames that leave one for every other state of its word.
    reaches = [
        word.start + np.arange(len(word.states))[:, None] + np.arange(word.frames - len(word.states) + 1)
        for word in words
    ]
    states = np.concatenate([word.states.repeat(reach.shape[1]) for word, reach in zip(words, reaches, strict=True)])
    scores = mixtures.log_likelihoods(features[np.concatenate(reaches, axis=None)], states)
    for word, own in zip(words, np.split(scores, np.cumsum([reach.size for reach in reaches])[:-1]), strict=True):
        path[word.start : word.start + word.frames] = word.states.repeat(_stays(own.reshape(len(word.states), -1)))
    return path


def _stays(scores: np.ndarray) -> np.ndarray:
    """Viterbi, a state at a time: the frames that each keeps. `scores[s, k]` is of state s at frame s + k."""
    entries = np.empty_like(scores)  # the best score up to entering a state there, less its own scores so far
    best = np.r_[0, np.full(scores.shape[1] - 1, -np.inf)]
    for entry, own in zip(entries, scores, strict=True):
        total = own.cumsum()
        entry[:] = best - total + own
        best = np.maximum.accumulate(entry) + total
    edges = [scores.shape[1] - 1]
    for entry in entries[::-1]:
        edges.append(int(entry[: edges[-1] + 1].argmax()))
    return np.diff(edges[::-1]) + 1
