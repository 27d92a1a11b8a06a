"""The feature transform: a little smoothing over time, then one matrix on the static cepstra."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlbeam.adapt.criterion import Criterion
from mlbeam.adapt.optimize import Forward, descend, objective
from mlbeam.auxiliary.targets import StateModel
from mlbeam.frontend.features import FrontEnd, Pullback, neighbours

SMOOTHING = 0.2  # what each neighbouring frame gives: noise and reflections make cepstra jitter
PRIOR_FRAMES = 100
STEPS = 4


@dataclass(frozen=True, eq=False)
class Transform:
    matrix: np.ndarray  # multiplies rows of cepstra from the right
    smoothing: float

    @classmethod
    def identity(cls, front_end: FrontEnd, smoothing: float = 0.0) -> Transform:
        return cls(np.eye(len(front_end.dct)), smoothing)

    def smooth(self, frames: np.ndarray, lengths: Sequence[int]) -> np.ndarray:
        """Symmetric, so it is its own pullback."""
        before, _, after = neighbours(lengths, 1).T
        return (1 - 2 * self.smoothing) * frames + self.smoothing * (frames[before] + frames[after])

    def __call__(self, front_end: FrontEnd, cepstra: np.ndarray) -> np.ndarray:
        """One utterance, transformed about the mean that the recognizer will remove."""
        if not len(cepstra):
            return cepstra
        heard = cepstra[:, 0] >= min(0, cepstra[:, 0].max())
        mean = 0 if front_end.mean_removal == "none" else cepstra[heard].mean(axis=0)
        return ((self.smooth(cepstra, [len(cepstra)]) - mean) @ self.matrix + mean).astype(cepstra.dtype)


def matrix_forward(front_end: FrontEnd, centred: np.ndarray, lengths: Sequence[int], scale: np.ndarray) -> Forward:
    """Features as a function of the matrix, which is the identity plus `scale` times the parameters."""

    def forward(parameters: np.ndarray) -> tuple[np.ndarray, Pullback]:
        matrix = np.eye(len(scale)) + scale * parameters.reshape(scale.shape)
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
    """`centred` is smoothed already. Mixture posteriors are refreshed as the features move."""
    spread = centred[counted].std(axis=0) + 1e-3
    scale = 0.3 * spread / spread[:, None]  # about unit curvature in every parameter
    forward = matrix_forward(front_end, centred, lengths, scale)
    parameters = ((transform.matrix - np.eye(len(scale))) / scale).ravel()
    for _ in range(refreshes):
        criterion = Criterion(model.targets(forward(parameters)[0], states), counted)
        parameters = descend(
            objective(forward, criterion, 0.09 * PRIOR_FRAMES / counted.sum()), parameters, "lbfgs", STEPS
        )
    return replace(transform, matrix=np.eye(len(scale)) + scale * parameters.reshape(scale.shape))
