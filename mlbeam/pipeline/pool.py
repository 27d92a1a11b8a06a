"""One pool of a speaker's audio: screen the channels, find the scenes, adapt to each, and put the outputs together."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mlbeam.adapt.e_step import Models
from mlbeam.adapt.fitted import Weights
from mlbeam.adapt.memory import Memory
from mlbeam.adapt.scene import Adapted, Scene, adapt_scene, apply_weights
from mlbeam.adapt.transcriber import Transcriber
from mlbeam.beamformers.screening import Screening, runs_of, screen
from mlbeam.beamformers.survey import Survey
from mlbeam.beamformers.tracking import CHUNK_FRAMES, find_scenes
from mlbeam.errors import MlbeamError
from mlbeam.options import Options
from mlbeam.pipeline.joining import FADE_SECONDS, crossfaded, lay_apart
from mlbeam.pipeline.layout import Layout, Run
from mlbeam.pipeline.output import Output
from mlbeam.pipeline.pieces import Piece, gather_pools
from mlbeam.pipeline.summary import SceneSummary, summarize
from mlbeam.recognizers.protocol import Recognizer
lazy from mlbeam.enhancer import enhance

log = logging.getLogger(__name__)

DEFAULT_RATE = 16000
MOST_INTERFERENCE_SECONDS = 12.0


@dataclass
class Adapter:
    """Adapts to one speaker, a pool at a time."""

    options: Options
    models: Models | None = None
    weights: Weights | None = None  # to apply, in place of adapting
    positions: np.ndarray | None = None  # of the microphones, for beam patterns

    def __post_init__(self) -> None:
        self.rate = self.weights.beamformer.wiring.rate if self.weights else DEFAULT_RATE
        self.grid = self.rate // 100
        if self.models:
            front_end = self.models.recognizer.front_end
            if self.weights and front_end.rate != self.rate:
                raise MlbeamError(f"the weights were made for a recognizer at {self.rate} Hz, not {front_end.rate}")
            self.rate, self.grid = front_end.rate, front_end.shift
        self.summaries: list[SceneSummary] = []
        self.main: Weights | None = None  # of the longest scene so far
        self._longest, self._memory = 0.0, Memory()
        self._earlier: Adapted | None = None

    def check(self, name: str, channels: int, rate: int) -> None:
        if self.weights and (channels, rate) != (self.weights.channels, self.weights.rate):
            raise MlbeamError(
                f"{name}: has {channels} channels at {rate} Hz, "
                f"but the weights are for {self.weights.channels} channels at {self.weights.rate} Hz"
            )
        for what, given in (("the look direction", self.options.delays), ("the list of positions", self.positions)):
            if given is not None and len(given) != channels:
                raise MlbeamError(f"{name}: has {channels} channels, but {what} is for {len(given)}")

    def transcriber(self, recognizer: Recognizer) -> Transcriber:
        """For this speaker's pools, in order. It adapts only in a run that the recognizer steers."""
        steering = self.options.model != "none" and self.options.iterations > 0 and not self.weights
        return Transcriber(recognizer, adapting=steering and self.options.uses("speaker-model"))

    def run(self, pieces: Iterable[Piece]) -> Iterator[list[Output]]:
        for pool in ([piece] for piece in pieces) if self.options.sequential else gather_pools(pieces, self.rate):
            yield self._run_pool(pool)

    def _run_pool(self, pieces: Sequence[Piece]) -> list[Output]:
        audio, starts = lay_apart([piece.audio for piece in pieces], self.rate)
        layout, level = Layout(pieces, starts, self.rate), float(max(audio.max(), -audio.min())) or 1.0
        audio /= level
        screening, runs, fixed = self._survey(audio, layout)
        audio, channels = screening.audio, screening.kept
        rest = [] if fixed else [side[channels] / level for side in _loudest_interference(pieces, self.rate)]
        if self.options.enhance == "before":
            audio, *rest = (_enhanced(part, self.rate) for part in (audio, *rest))

        waveforms: dict[Run, np.ndarray] = {}
        weights: dict[int, Weights] = {}
        for label in sorted({run.scene for run in runs}):
            own = [run for run in runs if run.scene == label]
            scene = layout.scene(own, audio, channels, rest)
            adapted = self._adapt(scene, fixed)
            weights[label] = adapted.weights
            for run, span in zip(own, scene.spans, strict=True):
                waveforms[run] = adapted.waveform[span.start : span.stop + round(FADE_SECONDS * self.rate)] * level
            self.summaries.append(summarize(adapted, list(map(layout.times, own)), screening.dropped, self.positions))

        outputs = []
        for index, piece in enumerate(pieces):
            own = [run for run in runs if run.piece == index]
            joined = list(crossfaded((waveforms[run], run.length) for run in own))
            tail = [] if piece.last else [waveforms[own[-1]][own[-1].length :]]
            scenes = [(run.stop - own[0].start, weights[run.scene]) for run in own]
            outputs.append(Output(piece, np.concatenate(joined + tail), scenes, channels[0]))
        return outputs

    def _survey(self, audio: np.ndarray, layout: Layout) -> tuple[Screening, list[Run], Weights | None]:
        """The channels to use, the runs, and the weights to go on from if there are any that suit these channels."""
        survey = Survey.of(audio, self.rate, min(layout.pieces[0].input_rate, self.rate) / 2)
        everything = Screening(list(range(len(audio))), {}, audio)
        screening = screen(audio, survey) if self.options.uses("screening") else everything
        for channel, cause in sorted(screening.dropped.items()):
            log.warning("%s: dropped channel %d: %s", layout.describe(), channel + 1, cause)

        fixed = self.weights or (self._earlier.weights if self._earlier else None)
        if fixed:
            wired = fixed.beamformer.wiring.channels.tolist()
            if fixed.channels == len(audio) and not screening.dropped.keys() & wired:
                screening = Screening(wired, screening.dropped, audio[wired])
            else:
                log.warning(
                    "%s: the weights need channels that are not usable here; starting afresh", layout.describe()
                )
                fixed = self._earlier = None

        tracking = self.options.uses("tracking") and not (fixed or self.options.sequential or self.options.delays)
        labels = find_scenes(survey, screening.kept) if tracking else np.zeros(1, int)
        return screening, layout.runs(labels, CHUNK_FRAMES * survey.hop), fixed

    def _adapt(self, scene: Scene, fixed: Weights | None) -> Adapted:
        if self.weights and fixed:
            adapted = apply_weights(scene, fixed, self.options)
        else:
            # A run that applies weights adapts without the recognizer, whether or not it has one for decoding.
            models = None if self.weights else self.models
            adapted = adapt_scene(scene, self.options, models, self._memory, self._earlier)
        self._earlier = adapted if self.options.sequential else None
        for first, last in runs_of(~scene.sounding, self.rate // 100):
            adapted.waveform[first:last] = 0  # or the taps would ring on into digital silence
        if scene.seconds > self._longest:
            self.main, self._longest = adapted.weights, scene.seconds
        return adapted


def _loudest_interference(pieces: Sequence[Piece], rate: int) -> list[np.ndarray]:
    sides = sorted((side for piece in pieces for side in piece.interference), key=lambda side: -side.std(dtype=float))
    lengths = np.cumsum([side.shape[1] for side in sides])
    return sides[: np.searchsorted(lengths, MOST_INTERFERENCE_SECONDS * rate, "right")]


def _enhanced(audio: np.ndarray, rate: int) -> np.ndarray:
    return np.array([enhance(signal, rate) * (signal != 0) for signal in audio])
