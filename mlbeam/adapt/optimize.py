"""The one optimizer: scipy's, from zero, with a pull back toward zero and a stop decided on frames held out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
lazy from scipy.optimize import minimize  # slow to load, and a run without a recognizer needs none

from mlbeam.adapt.criterion import Criterion
from mlbeam.frontend.features import Pullback

Forward = Callable[[np.ndarray], tuple[np.ndarray, Pullback]]
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

METHODS = {"lbfgs": "L-BFGS-B", "cg": "CG"}  # scipy's CG is Polak-Ribiere's
HELD_OUT_EVERY, HELD_OUT_RUN = 5, 40  # every fifth run of 40 frames
LEAST_HELD_OUT_GAIN = 0.01  # for a step, as a share of the gain so far


def objective(
    forward: Forward, criterion: Criterion, pull: float, watch: Callable[[np.ndarray], None] | None = None
) -> Objective:
    """`forward` maps real parameters to features."""

    def evaluate(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        features, pullback = forward(parameters)
        if watch:
            watch(features)
        loss, gradient = criterion(features)
        return loss + 0.5 * pull * float(parameters @ parameters), pullback(gradient) + pull * parameters

    return evaluate


def descend(
    evaluate: Objective, start: np.ndarray, optimizer: str, steps: int, callback: Callable | None = None
) -> np.ndarray:
    return minimize(
        evaluate, start, jac=True, method=METHODS[optimizer], callback=callback, options={"maxiter": steps}
    ).x


def descend_while_it_generalizes(
    forward: Forward, criterion: Criterion, pull: float, start: np.ndarray, optimizer: str, steps: int
) -> np.ndarray:
    """The parameters that did best on frames that they were not fitted to. These may be `start`."""
    aside = (np.cumsum(criterion.counted) // HELD_OUT_RUN) % HELD_OUT_EVERY == 1
    held_out = replace(criterion, counted=criterion.counted & aside)
    losses: list[float] = []
    best, least = start, np.inf

    def check(parameters: np.ndarray) -> None:
        nonlocal best, least
        gain = min(least, losses[0]) - losses[-1]
        if gain > 0:
            best, least = parameters.copy(), losses[-1]
        if gain <= LEAST_HELD_OUT_GAIN * (losses[0] - losses[-1]) or gain <= 0:
            raise StopIteration

    fitted = replace(criterion, counted=criterion.counted & ~aside)
    evaluate = objective(forward, fitted, pull, lambda features: losses.append(held_out(features)[0]))
    descend(evaluate, start, optimizer, steps, check)
    return best
