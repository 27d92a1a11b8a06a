"""Telling one voice from another, by one Gaussian over the shape of its spectrum."""

from dataclasses import dataclass

import numpy as np

EDGES = np.geomspace(500, 7400, 17) - 400  # Hz, about even in mel
PAUSES = 0.3  # the share of the frames, the quietest, that is left out
VARIANCE_FLOOR = 0.02
# Two samples of one voice are at a Bhattacharyya distance of under this, and further the shorter they are.
SAME_VOICE = 0.2
CHANCE_SECONDS = 3.0


@dataclass(frozen=True, eq=False)
class Voice:
    mean: np.ndarray
    covariance: np.ndarray
    seconds: float

    @classmethod
    def of(cls, powers: np.ndarray, frequencies: np.ndarray, seconds: float) -> Voice:
        """`powers` is (bins, frames), at any level."""
        bands = np.digitize(frequencies, EDGES) == np.arange(1, len(EDGES))[:, None]
        logs = np.log(bands[bands.any(axis=1)] @ powers + 1e-30, dtype=np.float64)
        levels = logs.mean(axis=0)
        shapes = (logs - levels)[:, levels >= np.quantile(levels, PAUSES)]
        return cls(shapes.mean(axis=1), np.cov(shapes, bias=True) + VARIANCE_FLOOR * np.eye(len(shapes)), seconds)

    def joined(self, other: Voice) -> Voice:
        share, apart = other.seconds / (self.seconds + other.seconds), other.mean - self.mean
        covariance = (1 - share) * (self.covariance + share * np.outer(apart, apart)) + share * other.covariance
        return Voice(self.mean + share * apart, covariance, self.seconds + other.seconds)

    def distance(self, other: Voice) -> float:
        apart, between = other.mean - self.mean, (self.covariance + other.covariance) / 2
        shared, own, others = np.linalg.slogdet(np.array([between, self.covariance, other.covariance]))[1]
        return float(apart @ np.linalg.solve(between, apart) / 8 + shared / 2 - (own + others) / 4)

    def resembles(self, other: Voice) -> bool:
        return self.distance(other) < SAME_VOICE + CHANCE_SECONDS / self.seconds + CHANCE_SECONDS / other.seconds
