"""The feature transform: one matrix that makes a frame's static cepstra from it and its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlbeam.adapt.criterion import Criterion
from mlbeam.adapt.optimize import Forward, descend, objective
from mlbeam.auxiliary.targets import StateModel
from mlbeam.frontend.features import FrontEnd, Pullback, neighbours
from mlbeam.frontend.mel import cosine_transform

SMOOTHING = 0.25  # what each neighbouring frame gives: noise and reflections make cepstra jitter
LAGS, MOST_LAG = (-8, -4, 4), 100  # in frames
PRIOR_FRAMES = 150
STEPS = 6


@dataclass(frozen=True, eq=False)
class Transform:
    """Its inputs are a frame's cepstra, then the higher ones that the front end drops, then for each lag how far the
    cepstra there differ. The higher ones let it move formants; the lags, undo what reverberation is left."""

    matrix: np.ndarray  # (inputs, cepstra)
    smoothing: float
    lags: Sequence[int] = LAGS

    @classmethod
    def identity(cls, front_end: FrontEnd, smoothing: float = 0.0, lags: Sequence[int] = LAGS) -> "Transform":
        cepstra = len(front_end.dct)
        return cls(np.eye(len(_full_dct(front_end)) + len(lags) * cepstra, cepstra), smoothing, lags)

    def suits(self, front_end: FrontEnd) -> bool:
        near = all(isinstance(lag, int | np.integer) and abs(lag) <= MOST_LAG for lag in self.lags)
        return near and self.matrix.shape == self.identity(front_end, lags=self.lags).matrix.shape

    def inputs(self, front_end: FrontEnd, logs: np.ndarray, lengths: Sequence[int]) -> tuple[np.ndarray, Pullback]:
        """From the log energies of utterances laid end to end."""
        dct, cepstra = _full_dct(front_end).astype(logs.dtype), len(front_end.dct)
        reach = max(map(abs, (1, *self.lags)))
        around = neighbours(lengths, reach).T
        before, after = around[reach - 1], around[reach + 1]
        lagged = [around[reach + lag] for lag in self.lags]

        def smooth(frames: np.ndarray) -> np.ndarray:  # symmetric, so it is its own pullback
            return (1 - 2 * self.smoothing) * frames + self.smoothing * (frames[before] + frames[after])

        def pullback(gradient: np.ndarray) -> np.ndarray:
            at_own = gradient[:, : len(dct)].copy()
            for rows, first in zip(lagged, range(len(dct), gradient.shape[1], cepstra), strict=True):
                at_change = gradient[:, first : first + cepstra]
                np.add.at(at_own[:, :cepstra], rows, at_change)
                at_own[:, :cepstra] -= at_change
            return smooth(at_own) @ dct

        own = smooth(logs @ dct.T)
        return np.hstack([own, *(own[rows, :cepstra] - own[:, :cepstra] for rows in lagged)]), pullback

    def __call__(self, front_end: FrontEnd, logs: np.ndarray) -> np.ndarray:
        """One utterance's cepstra, from its log energies. A mean that the recognizer will remove stays as it was."""
        cepstra = front_end.to_cepstra(logs)[0]
        if not len(cepstra):
            return cepstra
        change = self.inputs(front_end, logs, [len(logs)])[0] @ self.matrix - cepstra
        if front_end.mean_removal != "none":
            change -= change[cepstra[:, 0] >= min(0, cepstra[:, 0].max())].mean(axis=0)
        return (cepstra + change).astype(cepstra.dtype)

    def steady_change(self, front_end: FrontEnd) -> np.ndarray:
        """(log energies, cepstra): what it adds to the cepstra of a sound that does not change."""
        dct = _full_dct(front_end)
        return dct.T @ self.matrix[: len(dct)] - front_end.dct.T

    def free_entries(self) -> np.ndarray:
        """Of a lag, a cepstrum takes only its own change and that of the loudness: more is fitted to chance."""
        cepstra = self.matrix.shape[1]
        free, of_lag = np.ones(self.matrix.shape, bool), np.eye(cepstra, dtype=bool)
        of_lag[0] = True
        free[len(free) - len(self.lags) * cepstra :] = np.tile(of_lag, (len(self.lags), 1))
        return free


def _full_dct(front_end: FrontEnd) -> np.ndarray:
    (cepstra, columns), bands = front_end.dct.shape, len(front_end.mel)
    return np.vstack([front_end.dct, np.pad(cosine_transform(bands, bands)[cepstra:], ((0, 0), (columns - bands, 0)))])


def matrix_forward(front_end: FrontEnd, centred: np.ndarray, lengths: Sequence[int], scale: np.ndarray) -> Forward:
    """Features as a function of the matrix, which is the identity plus `scale` times the parameters."""

    def forward(parameters: np.ndarray) -> tuple[np.ndarray, Pullback]:
        matrix = np.eye(*scale.shape) + scale * parameters.reshape(scale.shape)
        features, pullback = front_end.with_dynamics(centred @ matrix.astype(centred.dtype), lengths)
        return features, lambda gradient: (centred.T @ pullback(gradient) * scale).ravel()

    return forward


def fit_transform(
    transform: Transform,
    front_end: FrontEnd,
    centred: np.ndarray,
    lengths: Sequence[int],
    model: StateModel,
    states: np.ndarray,
    counted: np.ndarray,
    refreshes: int,
) -> Transform:
    """`centred` is its inputs, less their mean. Mixture posteriors are refreshed as the features move."""
    identity, spread = np.eye(*transform.matrix.shape), centred[counted].std(axis=0) + 1e-3
    scale = 0.3 * spread[: identity.shape[1]] / spread[:, None]  # about unit curvature in every parameter
    forward = matrix_forward(front_end, centred, lengths, scale * transform.free_entries())
    parameters = ((transform.matrix - identity) / scale).ravel()
    for _ in range(refreshes):
        criterion = Criterion(model.targets(forward(parameters)[0], states), counted)
        parameters = descend(
            objective(forward, criterion, 0.09 * PRIOR_FRAMES / counted.sum()), parameters, "lbfgs", STEPS
        )
    return replace(transform, matrix=identity + scale * parameters.reshape(scale.shape))
