import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm

from mlbeam.auxiliary.gaussian import BACKOFF_FRAMES, GaussianModel, StateStatistics, cepstral_model, log_mel_model
from mlbeam.auxiliary.mixture import MixtureModel, MixtureStream

RNG = np.random.default_rng(0)
STREAM = MixtureStream(
    np.arange(2),
    RNG.normal(0, 2, (2, 3, 2)),
    RNG.uniform(0.5, 2, (2, 3, 2)),
    np.array([[0.2, 0.8, 0], [0.3, 0.3, 0.4], [0.5, 0.25, 0.25]]),
    np.array([0, 1, 0]),
)


def literal_likelihood(frame, state):
    book = STREAM.codebook_of[state]
    return logsumexp(
        norm.logpdf(frame, STREAM.means[book], STREAM.variances[book] ** 0.5).sum(axis=1), b=STREAM.weights[state]
    )


def test_a_mixtures_targets_have_its_likelihood_and_its_gradient():
    frames, states = np.random.default_rng(1).normal(0, 2, (6, 2)), np.array([0, 1, 2, 2, 1, 0])
    means, precisions, likelihoods = MixtureModel([STREAM]).targets(frames, states)
    np.testing.assert_allclose(likelihoods, list(map(literal_likelihood, frames, states, strict=True)), rtol=1e-5)
    for axis, step in enumerate(1e-5 * np.eye(2)):
        above, below = ([*map(literal_likelihood, frames + sign * step, states, strict=True)] for sign in (1, -1))
        np.testing.assert_allclose(
            ((means - frames) * precisions)[:, axis], np.subtract(above, below) / 2e-5, atol=1e-4
        )


def test_the_cepstral_model_has_the_mixtures_moments():
    rng = np.random.default_rng(2)
    picked = rng.choice(3, 200_000, p=STREAM.weights[1])
    draws = rng.normal(STREAM.means[1, picked], STREAM.variances[1, picked] ** 0.5)
    model = cepstral_model(MixtureModel([STREAM]))
    np.testing.assert_allclose([model.means[1], model.variances[1]], [draws.mean(axis=0), draws.var(axis=0)], atol=0.05)


def test_the_log_mel_model_follows_a_linear_map():
    features, mapping = np.random.default_rng(3).standard_normal((100, 2)), np.array([[1.0, 2, 0], [0, -1, 3]])
    cepstral = GaussianModel(np.array([[1.0, 2]]), np.array([[0.5, 2]]))
    model = log_mel_model(cepstral, features, features @ mapping + 4)
    np.testing.assert_allclose([model.means[0], model.variances[0]], [[5, 4, 10], [0.5, 4, 18]], atol=1e-9)


def test_states_seldom_seen_back_off():
    statistics = StateStatistics(3, 1)
    statistics.add(np.random.default_rng(4).normal(10, 2, (20000, 1)), np.zeros(20000, int))
    statistics.add(np.array([[21.0]]), np.array([1]))
    model = statistics.model(GaussianModel(np.zeros((3, 1)), np.ones((3, 1))))
    np.testing.assert_allclose(model.means[:, 0], [10, 21 / (1 + BACKOFF_FRAMES), 0], atol=0.05)
    np.testing.assert_allclose(model.variances[[0, 2], 0], [4, 1], rtol=0.05)
