"""One matrix on all of a recognizer's features, dynamic ones included, that suits a speaker to its mixtures (fMLLR)."""

import numpy as np

from mlbeam.auxiliary.targets import StateModel

PRIOR_FRAMES = 400  # what the identity counts for
REFRESHES = 2  # of the mixture posteriors
SWEEPS = 4


def fit_matrix(model: StateModel, features: np.ndarray, states: np.ndarray, start: np.ndarray) -> np.ndarray:
    """A likelier matrix than `start`, its Jacobian counted. It multiplies rows of features from the right."""
    own, matrix, identity = features.astype(np.float64), start.copy(), np.eye(len(start))
    for _ in range(REFRESHES):
        targets = model.targets(own @ matrix, states)
        grams = np.array([(scaled := own * column[:, None]).T @ scaled for column in np.sqrt(targets.precisions).T])
        pulls = grams * identity * PRIOR_FRAMES / len(own)
        wanted = (targets.precisions * targets.means).T @ own + np.diag(np.einsum("iii->i", pulls))
        inverses = np.linalg.inv(grams + pulls)
        for column in SWEEPS * list(range(len(matrix))):
            cofactors = np.linalg.inv(matrix)[column]
            matrix[:, column] = _best_column(inverses[column], wanted[column], cofactors, len(own))
    return matrix


def _best_column(inverse: np.ndarray, wanted: np.ndarray, cofactors: np.ndarray, frames: int) -> np.ndarray:
    """The w at which frames log(cofactors . w) + wanted . w - w . gram . w / 2 peaks. `inverse` is the gram's."""
    along = inverse @ cofactors
    square, cross = along @ cofactors, along @ wanted
    return inverse @ wanted + along * (np.sqrt(cross**2 + 4 * square * frames) - cross) / (2 * square)
