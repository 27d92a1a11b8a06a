"""The E/M loop."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlbeam.adapt.chain import FeatureChain
from mlbeam.adapt.criterion import Criterion
from mlbeam.adapt.e_step import Clue, Models, find_states, informative
from mlbeam.adapt.freedom import FreeWeights
from mlbeam.adapt.refine import Streams, model_forward, refine, refine_bands
from mlbeam.adapt.transform import SMOOTHING, Transform, fit_transform
from mlbeam.auxiliary.gaussian import log_mel_model
from mlbeam.options import Options

log = logging.getLogger(__name__)

LEAST_FRAMES = 150
RIVAL_MARGIN = 0.035  # for each feature: nats a frame that denoising may cost, as it still tends to save words
WORTH_REPEATING = 0.025  # for each feature: nats a frame that an iteration must gain for another to follow


@dataclass(frozen=True)
class Tuning:
    parameters: np.ndarray | None  # None: the start was kept
    transform: Transform | None
    likelihoods: list[float]  # for a frame: at the start, then after each iteration
    rival_won: bool = False


def tune(
    chain: FeatureChain,
    streams: Streams | None,
    clues: Sequence[Clue],
    models: Models,
    options: Options,
    *,
    denoised: bool = False,
    rival: np.ndarray | None = None,
) -> Tuning:
    """Without `streams`, only the transform is fitted. `rival` is the features of the same audio without denoising."""
    front_end, model = chain.front_end, models.scoring(options.model)
    transforming = options.uses("transform")
    transform = Transform.identity(front_end, SMOOTHING * (transforming and denoised))
    logs = chain.first_log_energies
    parameters = np.zeros(streams.freedom.size if streams else 0)
    tuning = Tuning(None, None, [])

    def criterion(features: np.ndarray) -> Criterion:
        return Criterion(model.targets(features, states), counted)

    def likelihood(features: np.ndarray) -> float:
        return criterion(features).log_likelihood(features)

    def features() -> np.ndarray:
        return chain.features(logs, transform)[0]

    def refitted(refreshes: int) -> Transform:
        centred = chain.centred(logs, transform)
        return fit_transform(transform, front_end, centred, chain.lengths, model, states, counted, refreshes)

    for _ in range(options.iterations):
        cepstra = [transform(front_end, own) for own in chain.split(front_end.to_cepstra(logs)[0])]
        states = find_states(cepstra, clues, models, options.model)
        counted = informative(states) & chain.audible
        if counted.sum() < LEAST_FRAMES:
            log.info("%s: too little aligned speech to refine on", clues[0].name)
            break
        states = np.maximum(states, 0)
        before = likelihood(features())
        if rival is not None and not tuning.likelihoods and likelihood(rival) - before > RIVAL_MARGIN * rival.shape[1]:
            return Tuning(None, None, [], rival_won=True)
        if transforming:
            transform = refitted(7)
        if streams:
            if options.model == "log-mel":
                parameters = _refine_log_mel(chain, streams, parameters, states, counted, models, options)
            else:
                parameters = refine(
                    model_forward(streams, chain, transform), criterion(features()), parameters, options
                )
            logs = chain.log_energies(streams.output(parameters)[0])[0]
            if transforming:
                transform = refitted(3)
        after = likelihood(features())
        if after < before and options.uses("anchor") and options.model != "log-mel":
            break
        history = [*(tuning.likelihoods or [before]), after]
        tuning = Tuning(parameters if parameters.any() else None, transform if transforming else None, history)
        if after - before < WORTH_REPEATING * models.recognizer.mixtures.dimension:
            break
    return tuning


def _refine_log_mel(
    chain: FeatureChain,
    streams: Streams,
    parameters: np.ndarray,
    states: np.ndarray,
    counted: np.ndarray,
    models: Models,
    options: Options,
) -> np.ndarray:
    logs = chain.centring(chain.first_log_energies)
    features = chain.features(chain.first_log_energies, Transform.identity(chain.front_end))[0]
    model = models.trained_log_mel or log_mel_model(models.cepstral, features[counted], logs[counted])
    criterion = Criterion(model.targets(logs, states), counted)
    if isinstance(streams.freedom, FreeWeights):
        return refine_bands(streams, streams.freedom.basis, chain, criterion, options)
    # Delays and gains act on all the bands at once, so they cannot be duplicated.
    return refine(model_forward(streams, chain, None), criterion, parameters, options)
