"""Gannot's Kalman-EM-iterative algorithm (KEMI) in white noise: filter each block and refit its model, in turn."""

import numpy as np

from mlbeam.enhancer.autoregressive import CONDITIONING
from mlbeam.enhancer.excitation import LEAST_GAIN, initial_models
from mlbeam.enhancer.kalman_bank import advance_covariances, advance_means, initial_state
from mlbeam.enhancer.options import Options


class Kemi:
    """Call it on successive chunks, each but the last a multiple of `period` samples."""

    def __init__(self, options: Options) -> None:
        self.order, self.period, self.iterations = map(options.count, ("order", "block", "iterations"))
        # The M-step needs a sample together with all that predict it.
        self.means, self.covariances = initial_state(self.order + 1, 1)
        self.time = 0

    def __call__(self, noisy: np.ndarray) -> np.ndarray:
        blocks = np.split(noisy, np.arange(self.period, len(noisy), self.period))
        models = initial_models(noisy, self.order, self.period)
        return np.concatenate(list(map(self._filter, blocks, *models, strict=True)))

    def _filter(self, noisy: np.ndarray, polynomial: np.ndarray, gain: float) -> np.ndarray:
        for _ in range(self.iterations + 1):
            means, covariances, moments = self.means.copy(), self.covariances.copy(), np.zeros_like(self.covariances)
            bank, gains = polynomial[:, None].copy(), np.full(len(noisy), gain)  # a bank of one filter
            kalman_gains, precisions, _ = advance_covariances(covariances, self.time, bank, gains, moments)
            speech, _ = advance_means(means, self.time, bank, kalman_gains, precisions, noisy, moments)
            polynomial, gain = maximize(moments[..., 0] / len(noisy))
        self.means, self.covariances, self.time = means, covariances, self.time + len(noisy)
        return speech[:, 0]


def maximize(upper: np.ndarray) -> tuple[np.ndarray, float]:
    """The M-step: the polynomial and gain under which a state with this second moment is likeliest."""
    moment = upper + upper.T
    np.fill_diagonal(moment, upper.diagonal() + CONDITIONING * upper.trace())
    polynomial = np.ones(len(moment))
    polynomial[1:] = -np.linalg.solve(moment[1:, 1:], moment[1:, 0])
    return polynomial, max(float(polynomial @ moment[0]), LEAST_GAIN)
