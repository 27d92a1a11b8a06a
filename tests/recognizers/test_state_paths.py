from itertools import combinations

import numpy as np
import pytest

from mlbeam.auxiliary.mixture import MixtureModel, MixtureStream
from mlbeam.recognizers.protocol import UNALIGNED
from mlbeam.recognizers.state_paths import TimedStates, state_path

RNG = np.random.default_rng(0)
MODEL = MixtureModel(
    [
        MixtureStream(
            columns,
            RNG.normal(0, 2, (2, 3, 2)),
            RNG.uniform(0.5, 2, (2, 3, 2)),
            RNG.dirichlet(np.ones(3), 5),
            np.arange(5) % 2,
        )
        for columns in np.arange(4).reshape(2, 2)
    ]
)


def best_of_all_paths(features, states):
    cuts = combinations(range(1, len(features)), len(states) - 1)
    paths = [states.repeat(np.diff([0, *own, len(features)])) for own in cuts]
    return max(paths, key=lambda path: MODEL.targets(features, path).log_likelihoods.sum())


@pytest.mark.parametrize("seed", range(12))
def test_each_word_gets_the_best_of_all_its_paths(seed):
    rng, words, start = np.random.default_rng(seed), [], 0
    for _ in range(3):
        states = rng.permutation(5)[: rng.integers(1, 5)]
        words.append(TimedStates(start, len(states) + rng.integers(6), states))
        start += words[-1].frames
    features = rng.normal(0, 2, (start, 4))
    literal = [best_of_all_paths(features[start : start + frames], states) for start, frames, states in words]
    np.testing.assert_array_equal(state_path(MODEL, features, words), np.concatenate(literal))


def test_gaps_and_words_with_too_few_frames_are_unaligned():
    short, exact = TimedStates(0, 2, np.arange(3)), TimedStates(3, 2, np.array([4, 1]))
    assert state_path(MODEL, np.ones((6, 4)), [short, exact]).tolist() == [*[UNALIGNED] * 3, 4, 1, UNALIGNED]
    assert state_path(MODEL, np.ones((2, 4)), [short]).tolist() == [UNALIGNED] * 2
