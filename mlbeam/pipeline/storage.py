"""The files that users keep: weights and auxiliary models. docs/formats.md describes their arrays."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mlbeam.adapt.e_step import Models
from mlbeam.adapt.fitted import Weights
from mlbeam.adapt.transform import Transform
from mlbeam.auxiliary.gaussian import GaussianModel
from mlbeam.beamformers.weights import LEAD, Beamformer, Wiring
from mlbeam.errors import MlbeamError
from mlbeam.frontend.features import FrontEnd
from mlbeam.frontend.filter_bank import FilterBank
from mlbeam.io.stored import open_arrays, save_arrays
from mlbeam.recognizers.protocol import Recognizer

WEIGHTS_VERSION, AUXILIARY_VERSION = 2, 1


def save_weights(path: str | Path, weights: Weights) -> None:
    save_arrays(path, "weights", WEIGHTS_VERSION, _flattened(weights))


def load_weights(path: str | Path) -> Weights:
    with open_arrays(path, "weights", WEIGHTS_VERSION) as arrays:
        bank = FilterBank(**_fields(arrays, "beamformer.wiring.bank."))
        wiring = Wiring(bank, **_fields(arrays, "beamformer.wiring."))
        transform, front_end = _fields(arrays, "transform."), _fields(arrays, "front_end.")
        own = {name: value for name, value in _fields(arrays, "").items() if name not in ("kind", "format_version")}
        weights = Weights(
            Beamformer(wiring, **_fields(arrays, "beamformer.")),
            transform=Transform(**transform) if transform else None,
            front_end=FrontEnd(**front_end) if front_end else None,
            **own,
        )
        if not _consistent(weights):
            raise ValueError("its arrays do not fit each other")
        return weights


def save_auxiliary(
    path: str | Path, cepstral: GaussianModel, log_mel: GaussianModel, front_end: FrontEnd, *, foreign_states: bool
) -> None:
    arrays = _flattened(cepstral, "cepstral.") | _flattened(log_mel, "log_mel.")
    save_arrays(
        path, "auxiliary model", AUXILIARY_VERSION, arrays | {"mel": front_end.mel, "foreign_states": foreign_states}
    )


def load_auxiliary(path: str | Path, recognizer: Recognizer, model: str) -> Models:
    if model not in ("cepstral", "log-mel"):
        raise MlbeamError(f"{path}: an auxiliary model needs --model cepstral or --model log-mel")
    with open_arrays(path, "auxiliary model", AUXILIARY_VERSION) as arrays:
        cepstral, log_mel = (GaussianModel(**_fields(arrays, prefix)) for prefix in ("cepstral.", "log_mel."))
        foreign, mel = bool(arrays["foreign_states"]), recognizer.front_end.mel
        same_features = arrays["mel"].shape == mel.shape and np.allclose(arrays["mel"], mel)
        states, dimension = cepstral.means.shape
        if (
            not same_features
            or dimension != recognizer.mixtures.dimension
            or not (foreign or states == recognizer.mixtures.states)
        ):
            raise MlbeamError(f"{path}: was trained for another recognizer")
        return Models(recognizer, cepstral, log_mel, foreign)


def _consistent(weights: Weights) -> bool:
    wiring, filters, reflections = weights.beamformer.wiring, weights.beamformer.filters, weights.beamformer.reflections
    bins, taps, channels = np.shape(filters)
    return bool(
        (bins, channels) == (wiring.bank.bins, len(wiring.channels))
        and wiring.channels.max() < weights.channels
        and (reflections is None or np.shape(reflections) == (bins, taps + 2 * LEAD, channels))
        and (weights.audio_shares is None or np.shape(weights.audio_shares) == (2,))
    )


def _flattened(value: Any, prefix: str = "") -> dict[str, Any]:
    """A dataclass's fields under dotted names, without those that are None."""
    arrays: dict[str, Any] = {}
    for field in dataclasses.fields(value):
        part = getattr(value, field.name)
        if dataclasses.is_dataclass(part):
            arrays |= _flattened(part, f"{prefix}{field.name}.")
        elif part is not None:
            arrays[prefix + field.name] = part
    return arrays


def _fields(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, Any]:
    own = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
    return {name: array if array.ndim else array.item() for name, array in own.items() if "." not in name}
