"""One scene from end to end: a start, the recognizer's refinement of it, and the output."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlbeam.adapt.chain import FeatureChain
from mlbeam.adapt.e_step import Clue, Models
from mlbeam.adapt.fitted import Weights, denoise, without_tracker
from mlbeam.adapt.freedom import DelaysAndGains, FreeWeights
from mlbeam.adapt.imprint import AUDIO_SHARES
from mlbeam.adapt.loop import tune
from mlbeam.adapt.memory import Memory
from mlbeam.adapt.refine import Streams
from mlbeam.adapt.transform import Transform
from mlbeam.adapt.voice import Voice
from mlbeam.beamformers.closed_form import Observation
from mlbeam.beamformers.delays import Arrivals, estimate_arrivals
from mlbeam.beamformers.reflections import with_reflections
from mlbeam.beamformers.statistics import apply_filters, combine, covariance, loaded, whitener
from mlbeam.beamformers.structures import Start, start_structure, wire
from mlbeam.beamformers.weights import Wiring
from mlbeam.frontend.filter_bank import FilterBank, power
from mlbeam.options import Options

log = logging.getLogger(__name__)

ADAPT_SECONDS = 30.0  # of a scene; the rest costs time and changes little
INTERFERENCE_TRUST = 2.0


@dataclass(frozen=True)
class Scene:
    """Audio in which one talker stays in one place: spans of speech, with context and zeros between them."""

    audio: np.ndarray  # (channels in use, samples), the reference first
    rate: int
    channels: Sequence[int]  # their numbers in the input
    input_channels: int
    input_rate: int
    spans: Sequence[slice]
    clues: Sequence[Clue]
    interference: Sequence[slice] = ()  # after the spans: the same room, while the talker is not meant to speak

    @property
    def seconds(self) -> float:
        return sum(span.stop - span.start for span in self.spans) / self.rate

    @cached_property
    def sounding(self) -> np.ndarray:
        return np.any(self.audio != 0, axis=0)

    def frames_in(self, spans: Sequence[slice], bank: FilterBank) -> np.ndarray:
        """The frames that are centred in the spans, and that touch no digital silence."""
        hops = bank.frames(self.sounding).reshape(-1, bank.size // bank.hop, bank.hop)
        silent = np.asarray(~hops.any(axis=2))
        centres = bank.frame_centres(len(silent))
        inside = np.zeros(len(silent), bool)
        for span in spans:
            inside |= (centres >= span.start) & (centres < span.stop)
        clear = inside & ~silent.any(axis=1)
        return clear if clear.any() else inside


@dataclass(frozen=True)
class Adapted:
    weights: Weights
    waveform: np.ndarray  # as long as the scene's audio; the transform is not in it yet
    arrivals: Arrivals
    likelihoods: list[float] = field(default_factory=list)
    start: Start | None = None  # for a later scene to go on from


class _Draft(NamedTuple):
    """The start's output, denoised: what the recognizer hears first."""

    weights: Weights
    emphasis: np.ndarray
    waveform: np.ndarray
    gain: np.ndarray | None


def adapt_scene(
    scene: Scene, options: Options, models: Models | None, memory: Memory, earlier: Adapted | None = None
) -> Adapted:
    """With `earlier`, which must have the same channels, its weights are the start."""
    steered = models is not None and options.model != "none"
    if earlier and earlier.start:
        start, arrivals = earlier.start, earlier.arrivals
        seen = _observe(scene, start.beamformer.wiring)
    else:
        arrivals = _arrivals(scene, options)
        bank = FilterBank.named(options.filter_bank, scene.rate)
        wiring = wire(scene.audio, scene.channels, bank, scene.rate, arrivals, equalize=options.delays is None)
        seen = _observe(scene, wiring)
        start = start_structure(seen, wiring, arrivals, options, scene.clues[0].name)
        if steered and options.corrects_reflections:
            start = replace(start, beamformer=with_reflections(start.beamformer, start.noise_streams(), seen))
    weights = Weights(start.beamformer, scene.input_channels, scene.input_rate)
    if models is None or not steered:
        return Adapted(weights, _render(scene, seen, weights, options), arrivals)
    afresh = options.sequential or options.held_out or any(clue.given for clue in scene.clues)
    weights = replace(weights, front_end=models.recognizer.front_end, audio_shares=np.array(AUDIO_SHARES))
    plain = replace(options, without=[*options.without, "post-filter"])
    output = start.beamformer.output(seen.subbands)
    voice = Voice.of(power(output[:, seen.own]), seen.frequencies, scene.seconds)
    if known := None if afresh else memory.recall(start.beamformer, voice):
        draft = _draft(scene, seen, weights, start, output, options if known.denoised else plain)
        return Adapted(replace(draft.weights, transform=known.transform), draft.waveform, arrivals)
    while not (adapted := _refined(scene, seen, weights, arrivals, start, output, models, options)):
        options = plain
    memory.keep(adapted.weights, voice)
    return adapted


def apply_weights(scene: Scene, weights: Weights, options: Options) -> Adapted:
    if not options.uses("reflections"):
        weights = replace(weights, beamformer=replace(weights.beamformer, reflections=None))
    if not options.uses("transform"):
        weights = replace(weights, transform=None)
    seen = _observe(scene, weights.beamformer.wiring)
    return Adapted(weights, _render(scene, seen, weights, options), _arrivals(scene, options))


def _draft(
    scene: Scene, seen: Observation, weights: Weights, start: Start, output: np.ndarray, options: Options
) -> _Draft:
    emphasis = seen.emphasis(power(output))
    if options.uses("post-filter") and options.enhance != "after":
        weights = replace(weights, noise_filters=_white_noise_filters(start, seen.subbands, emphasis))
    waveform, gain = denoise(weights, output, seen, scene.audio.shape[1], options)
    return _Draft(replace(weights, denoised=gain is not None), emphasis, waveform, gain)


def _refined(
    scene: Scene,
    seen: Observation,
    weights: Weights,
    arrivals: Arrivals,
    start: Start,
    output: np.ndarray,
    models: Models,
    options: Options,
) -> Adapted | None:
    """None if the recognizer vetoes the post-filter."""
    bank, front_end = start.beamformer.wiring.bank, models.recognizer.front_end
    weights, emphasis, waveform, gain = _draft(scene, seen, weights, start, output, options)
    spans = _spans_to_adapt_on(scene)
    heard = np.s_[..., : bank.frame_count(spans[-1].stop)]
    output, emphasis = output[heard], emphasis[heard]
    if gain is None:
        chain = FeatureChain(front_end, bank, spans, output)
    else:
        chain = FeatureChain(without_tracker(front_end), bank, spans, output, gain[heard])
    free, streams = start.free_streams(), None
    if options.uses("refinement") and free.shape[1]:
        signals = apply_filters(free, seen.subbands[heard])
        if options.beamformer == "delay-sum":
            streams = Streams(output, signals, DelaysAndGains(seen.frequencies, seen.channels))
        else:
            streams = Streams(output, signals, FreeWeights.whitening(signals, output, emphasis))
    rival = None
    if weights.noise_filters is not None:
        plain = FeatureChain(front_end, bank, spans, output)
        rival = plain.features(plain.first_log_energies, Transform.identity(front_end))[0]
    tuning = tune(chain, streams, scene.clues[: len(spans)], models, options, denoised=weights.denoised, rival=rival)
    if tuning.rival_won:
        log.info("%s: the recognizer finds the audio likelier without the post-filter", scene.clues[0].name)
        return None

    weights = replace(weights, transform=tuning.transform)
    if streams and tuning.parameters is not None:
        change = combine(streams.freedom.weights(tuning.parameters)[0], free.reshape(*free.shape[:2], -1))
        filters = start.beamformer.filters + change.reshape(start.beamformer.filters.shape)
        weights = replace(weights, beamformer=replace(start.beamformer, filters=filters))
        if isinstance(streams.freedom, DelaysAndGains):
            arrivals = replace(arrivals, delays=arrivals.delays + streams.freedom.delays(tuning.parameters))
        waveform = _render(scene, seen, weights, options, gain)
    return Adapted(weights, waveform, arrivals, tuning.likelihoods, replace(start, beamformer=weights.beamformer))


def _render(
    scene: Scene, seen: Observation, weights: Weights, options: Options, gain: np.ndarray | None = None
) -> np.ndarray:
    return denoise(weights, weights.beamformer.output(seen.subbands), seen, scene.audio.shape[1], options, gain)[0]


def _observe(scene: Scene, wiring: Wiring) -> Observation:
    own = scene.frames_in(scene.spans, wiring.bank)
    own |= not own.any()
    trust = own + INTERFERENCE_TRUST * scene.frames_in(scene.interference, wiring.bank)
    return Observation(wiring.subbands(scene.audio), wiring.frequencies, own, trust)


def _arrivals(scene: Scene, options: Options) -> Arrivals:
    if options.delays is None:
        return estimate_arrivals(scene.audio[:, : scene.spans[-1].stop], scene.rate)
    delays = np.array(options.delays)[list(scene.channels)]
    return Arrivals(delays - delays[0], np.ones(len(delays)), np.ones(len(delays)))


def _white_noise_filters(start: Start, subbands: np.ndarray, emphasis: np.ndarray) -> np.ndarray:
    filters = start.noise_streams()
    if not filters.shape[1]:
        return filters
    first = np.s_[..., :1000]
    white = whitener(loaded(covariance(apply_filters(filters, subbands[first]), emphasis[first]), 1e-4))
    return (white @ filters.reshape(*filters.shape[:2], -1)).reshape(filters.shape).astype(subbands.dtype)


def _spans_to_adapt_on(scene: Scene) -> list[slice]:
    """The first ones. A span whose words or states are given cannot be cut short."""
    spans, left = [], round(ADAPT_SECONDS * scene.rate)
    for span, clue in zip(scene.spans, scene.clues, strict=True):
        if clue.given:
            spans.append(span)
        elif left > scene.rate:
            spans.append(slice(span.start, min(span.stop, span.start + left)))
            left -= span.stop - span.start
        else:
            break
    return spans
