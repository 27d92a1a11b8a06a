"""A far-field speech front end in which the recognizer tunes the beamformer. See docs/python.md."""

from mlbeam.errors import MlbeamError
from mlbeam.options import Options

# Lazy, so that `mlbeam --help` need not wait for numpy.
lazy from mlbeam.adapt.fitted import Weights
lazy from mlbeam.api import Result, beamform
lazy from mlbeam.auxiliary.mixture import MixtureModel, MixtureStream
lazy from mlbeam.beamformers.geometry import delays_from_direction, delays_from_place
lazy from mlbeam.enhancer import enhance
lazy from mlbeam.frontend.features import FrontEnd
lazy from mlbeam.pipeline.live import Stream
lazy from mlbeam.pipeline.storage import load_weights, save_weights
lazy from mlbeam.recognizers.kaldi import Kaldi
lazy from mlbeam.recognizers.protocol import Recognizer, Word
lazy from mlbeam.recognizers.sphinx import Sphinx

__all__ = [
    "FrontEnd",
    "Kaldi",
    "MixtureModel",
    "MixtureStream",
    "MlbeamError",
    "Options",
    "Recognizer",
    "Result",
    "Sphinx",
    "Stream",
    "Weights",
    "Word",
    "beamform",
    "delays_from_direction",
    "delays_from_place",
    "enhance",
    "load_weights",
    "save_weights",
]
