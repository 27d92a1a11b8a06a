"""What a speaker's result shows, in a few numbers that can be kept for thousands of speakers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mlbeam.evaluate.report_timeline import channels_in_use
from mlbeam.evaluate.wer import Errors, count_errors
from mlbeam.pipeline.job import Preview, SpeakerResult

FRAME_SECONDS = 0.02
MOST_CONTRAST = 60  # dB


@dataclass(frozen=True)
class Findings:
    """Each pair is before, then after. What could not be measured is None."""

    speaker: str
    seconds: float
    failures: Mapping[str, str]
    errors: Errors | None  # over all the speaker's utterances that have both words and a transcript
    excerpt_errors: tuple[Errors, Errors] | None
    supervised: bool
    contrast: tuple[float, float] | None  # of the excerpt, in dB
    scenes: int
    gains: list[float]  # in likelihood, for each scene that was refined
    most_channels: int  # in use at once
    faulty: list[int]  # channels, from 0

    @classmethod
    def of(cls, result: SpeakerResult, text: Mapping[str, str]) -> Findings:
        preview, scenes = result.preview, result.scenes
        hypotheses = {name: " ".join(word.text for word in words) for name, words in result.words.items()}
        errors = count_errors({name: text[name] for name in hypotheses if name in text}, hypotheses)
        return cls(
            speaker=result.speaker,
            seconds=sum(result.durations.values()),
            failures=result.failures,
            errors=errors if errors.words else None,
            excerpt_errors=_excerpt_errors(preview, text) if preview else None,
            supervised=bool(preview and preview.supervised),
            contrast=_contrasts(preview) if preview else None,
            scenes=len(scenes),
            gains=[scene.likelihoods[-1] - scene.likelihoods[0] for scene in scenes if scene.likelihoods],
            most_channels=max((len(channels_in_use(scene)) for scene in scenes), default=0),
            faulty=sorted({channel for scene in scenes for channel, fault in enumerate(scene.faults) if fault}),
        )

    @property
    def rank(self) -> tuple[int, float, str]:
        """Sorts the worst first: failures, then by word error rate, then those without one by their contrast."""
        if self.failures:
            return 0, -len(self.failures), self.speaker
        if self.errors:
            return 1, -self.errors.rate, self.speaker
        return 2, self.contrast[1] if self.contrast else 0, self.speaker


def _excerpt_errors(preview: Preview, text: Mapping[str, str]) -> tuple[Errors, Errors] | None:
    """A transcript has no times, so it cannot score a part of its utterance."""
    if not preview.whole or preview.utterance not in text:
        return None
    said = {"": text[preview.utterance]}
    before, after = (count_errors(said, {"": words}) for words in (preview.words_before, preview.words_after))
    return (before, after) if before.words else None


def _contrasts(preview: Preview) -> tuple[float, float] | None:
    """Loud frames against quiet ones: noise and reverberation fill the pauses, and so lower it."""
    size = round(FRAME_SECONDS * preview.rate)
    slopes = np.diff(np.array([preview.before, preview.after], float))  # or rumble would outweigh the speech
    count = slopes.shape[1] // size
    energies = np.square(slopes[:, : count * size]).reshape(2, count, size).sum(axis=2)
    energies = energies[:, energies[0] > 0]  # digital silence says nothing of the room
    if not energies.size:
        return None
    quiet, loud = np.percentile(energies, [10, 90], axis=1) + np.finfo(float).tiny
    before, after = np.minimum(10 * (np.log10(loud) - np.log10(quiet)), MOST_CONTRAST)
    return float(before), float(after)
