"""A recognizer's own Gaussian mixtures, as a state model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlbeam.auxiliary.targets import Targets


@dataclass(frozen=True, eq=False)
class MixtureStream:
    """Diagonal Gaussians over some of the features. States may share a codebook, each with weights of its own."""

    columns: np.ndarray  # (features of this stream,)
    means: np.ndarray  # (codebooks, gaussians, features of this stream)
    variances: np.ndarray  # the same shape
    weights: np.ndarray  # (states, gaussians); zero pads a state that has fewer
    codebook_of: np.ndarray  # (states,)

    @cached_property
    def _natural(self) -> tuple[np.ndarray, np.ndarray]:
        """A log density is a constant plus [x, -x^2 / 2] times [mean / variance, 1 / variance]."""
        constants = -0.5 * np.sum(np.log(2 * np.pi * self.variances) + self.means**2 / self.variances, axis=2)
        return constants, np.concatenate([self.means / self.variances, 1 / self.variances], axis=2)

    def posteriors(
        self, features: np.ndarray, states: np.ndarray, sharpness: float = 1.0
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """For each codebook in use: itself, its frames, each one's shares of the Gaussians, and its log likelihood."""
        constants, natural = self._natural
        own = features[:, self.columns].astype(np.float64)
        powers = np.concatenate([own, -0.5 * own**2], axis=1)
        codebooks = self.codebook_of[states]
        for codebook in np.unique(codebooks):
            rows = np.flatnonzero(codebooks == codebook)
            weights = self.weights[states[rows]]
            densities = sharpness * (powers[rows] @ natural[codebook].T + constants[codebook])
            densities[weights == 0] = -np.inf
            peak = densities.max(axis=1, keepdims=True)
            shares = np.exp((densities - peak).astype(np.float32)) * weights
            total = shares.sum(axis=1, keepdims=True)
            yield codebook, rows, shares / total, (peak + np.log(total))[:, 0]

    def score(self, features: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's log likelihood, and its Gaussians' [mean / variance, 1 / variance] weighted by posterior."""
        likelihoods, expected = np.empty(len(features)), np.empty((len(features), 2 * len(self.columns)))
        for codebook, rows, shares, own in self.posteriors(features, states):
            likelihoods[rows], expected[rows] = own, shares @ self._natural[1][codebook]
        return likelihoods, expected

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each state's mean and variance."""
        both = np.empty((len(self.weights), 2 * len(self.columns)))
        for codebook, (means, variances) in enumerate(zip(self.means, self.variances, strict=True)):
            weights = self.weights[rows := self.codebook_of == codebook]
            both[rows] = weights / weights.sum(axis=1, keepdims=True) @ np.hstack([means, variances + means**2])
        means, squares = np.split(both, 2, axis=1)
        return means, squares - means**2


@dataclass(frozen=True)
class MixtureModel:
    streams: Sequence[MixtureStream]

    @property
    def states(self) -> int:
        return len(self.streams[0].weights)

    @property
    def dimension(self) -> int:
        return sum(len(stream.columns) for stream in self.streams)

    def log_likelihoods(self, features: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Of each frame, in its state."""
        likelihoods = np.zeros(len(features))
        for stream in self.streams:
            for _, rows, _, own in stream.posteriors(features, states):
                likelihoods[rows] += own
        return likelihoods

    def targets(self, features: np.ndarray, states: np.ndarray) -> Targets:
        """The Gaussian that bounds each frame's mixture from below, and touches it at `features`."""
        means, precisions = np.zeros(features.shape), np.zeros(features.shape)
        likelihoods = np.zeros(len(features))
        for stream in self.streams:
            own, expected = stream.score(features, states)
            scaled_means, precisions[:, stream.columns] = np.split(expected, 2, axis=1)
            means[:, stream.columns] = scaled_means / precisions[:, stream.columns]
            likelihoods += own
        return Targets(means, precisions, likelihoods)
