import numpy as np
import pytest
from scipy.optimize import minimize

from mlbeam.auxiliary import speaker_matrix
from mlbeam.auxiliary.mixture import MixtureModel, MixtureStream
from mlbeam.auxiliary.speaker_matrix import PRIOR_FRAMES, fit_matrix

MIXING = np.array([[1.2, 0.3, 0], [-0.2, 0.8, 0.1], [0.1, 0, 1.1]])


def speaker(frames, gaussians):
    """A model of six states, and frames from it that MIXING would restore."""
    rng = np.random.default_rng(0)
    means, variances = rng.normal(0, 3, (6, gaussians, 3)), rng.uniform(0.5, 2, (6, gaussians, 3))
    stream = MixtureStream(np.arange(3), means, variances, np.full((6, gaussians), 1 / gaussians), np.arange(6))
    chosen = rng.integers(6, size=frames), rng.integers(gaussians, size=frames)
    features = rng.normal(means[chosen], np.sqrt(variances[chosen])) @ np.linalg.inv(MIXING)
    return MixtureModel([stream]), features, chosen[0]


def test_against_a_general_optimizer(monkeypatch):
    monkeypatch.setattr(speaker_matrix, "SWEEPS", 50)
    model, features, states = speaker(300, gaussians=1)
    means, variances = model.streams[0].means[states, 0], model.streams[0].variances[states, 0]
    pull = PRIOR_FRAMES * (features**2).T @ (1 / variances) / len(features)

    def loss(values):
        matrix = values.reshape(3, 3)
        error = np.sum((features @ matrix - means) ** 2 / variances) + np.sum(pull * (matrix - np.eye(3)) ** 2)
        return error / 2 / len(features) - np.linalg.slogdet(matrix)[1]

    best = minimize(loss, np.eye(3).ravel()).x.reshape(3, 3)
    np.testing.assert_allclose(fit_matrix(model, features, states, np.eye(3)), best, atol=1e-4)


@pytest.mark.parametrize(("frames", "expected"), [(40000, MIXING), (4, np.eye(3))])
def test_the_frames_that_there_are_decide_how_far_it_moves(frames, expected):
    spoken, start = speaker(frames, gaussians=3), np.eye(3)
    matrix = fit_matrix(*spoken, fit_matrix(*spoken, start))
    np.testing.assert_allclose(matrix, expected, atol=0.02)
    np.testing.assert_array_equal(start, np.eye(3))
