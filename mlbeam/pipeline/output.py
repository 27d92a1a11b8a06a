"""The beamformed piece of an utterance, as audio and as a recognizer's features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlbeam.adapt.chain import working_gain
from mlbeam.adapt.fitted import Weights, without_tracker
from mlbeam.adapt.imprint import imprint, restrained
from mlbeam.adapt.transcriber import Transcriber
from mlbeam.frontend.features import FrontEnd
from mlbeam.pipeline.pieces import Piece
from mlbeam.recognizers.protocol import Word


@dataclass(frozen=True)
class Output:
    piece: Piece
    waveform: np.ndarray  # without the transform; it runs on past the piece, except at the end of the utterance
    scenes: Sequence[tuple[int, Weights]]  # the sample at which each ends
    reference: int  # the best microphone

    @cached_property
    def audio(self) -> np.ndarray:
        """The waveform with the transform in it."""
        weights = next((weights for _, weights in self.scenes if weights.transform), None)
        if weights is None or (front_end := weights.front_end) is None:
            return self.waveform
        gain, wanted = level_for(self.waveform, front_end), self._adapted(front_end)
        if weights.audio_shares is not None:
            found = plain_cepstra(self.waveform, front_end)
            wanted = found + restrained(wanted - found, front_end, weights.audio_shares)
        return imprint(self.waveform * gain, wanted, front_end) / gain

    def lightened(self) -> Output:
        """Without the input audio, for keeping."""
        return replace(self, piece=replace(self.piece, audio=self.piece.audio[:, :0].copy(), interference=()))

    def cepstra(self, front_end: FrontEnd, *, smoothed: bool = True) -> np.ndarray:
        """The front end that steered gets the transform directly. Any other finds it in the audio."""
        steered = all(weights.front_end is front_end for _, weights in self.scenes)
        cepstra = self._adapted(front_end, smoothed=smoothed) if steered else plain_cepstra(self.audio, front_end)
        return cepstra if self.piece.last else cepstra[: self.piece.length // front_end.shift]

    def _adapted(self, front_end: FrontEnd, *, smoothed: bool = True) -> np.ndarray:
        denoised = all(weights.denoised for _, weights in self.scenes)
        cepstra = plain_cepstra(self.waveform, without_tracker(front_end) if denoised else front_end)
        runs = np.split(cepstra, [end // front_end.shift for end, _ in self.scenes[:-1]])
        for index, (_, weights) in enumerate(self.scenes):
            if transform := weights.transform:
                runs[index] = (transform if smoothed else replace(transform, smoothing=0))(front_end, runs[index])
        return np.concatenate(runs)


def plain_cepstra(waveform: np.ndarray, front_end: FrontEnd) -> np.ndarray:
    return front_end.cepstra(waveform * level_for(waveform, front_end))


def recognize(transcriber: Transcriber, pool: Sequence[Output]) -> list[list[Word]]:
    """The words of each piece, timed from the start of its utterance."""
    front_end = transcriber.recognizer.front_end
    shifts = [output.piece.offset / front_end.rate for output in pool]
    for_speaker = cepstra = [output.cepstra(front_end) for output in pool]
    if transcriber.fits_matrix:  # which finds a smoothing that serves better
        for_speaker = [output.cepstra(front_end, smoothed=False) for output in pool]
    return [
        [Word(word.text, word.start + shift, word.end + shift) for word in words]
        for words, shift in zip(transcriber(cepstra, for_speaker), shifts, strict=True)
    ]


def level_for(waveform: np.ndarray, front_end: FrontEnd) -> float:
    """Where the mean is a whole speaker's, the utterances must keep their levels against each other."""
    return working_gain(waveform) if front_end.mean_removal == "utterance" else 1.0
