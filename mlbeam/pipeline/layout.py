"""Where a pool's pieces lie once joined, and the runs into which a change of scene cuts them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlbeam.adapt.e_step import Clue
from mlbeam.adapt.scene import Scene
from mlbeam.pipeline.joining import lay_apart
from mlbeam.pipeline.pieces import MARGIN_SECONDS, Piece

SHORTEST_RUN_SECONDS = 0.4


class Run(NamedTuple):
    """Part of a piece that lies in one scene, in the pool's samples."""

    piece: int
    start: int
    stop: int
    scene: int

    @property
    def length(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Layout:
    pieces: Sequence[Piece]
    starts: Sequence[int]  # of each piece's audio, margin included
    rate: int

    def runs(self, labels: np.ndarray, chunk: int) -> list[Run]:
        """`labels` gives a scene to each `chunk` samples. Its last one holds to the end."""
        changes = (np.flatnonzero(np.diff(labels)) + 1) * chunk - chunk // 2
        shortest, runs = SHORTEST_RUN_SECONDS * self.rate, []
        for index, (piece, start) in enumerate(zip(self.pieces, self.starts, strict=True)):
            first, last = start + piece.keep.start, start + piece.keep.stop
            inside = (changes > first + shortest) & (changes < last - shortest)
            cuts = [] if piece.clue.given else changes[inside].tolist()  # given words belong to the whole utterance
            for begin, end in pairwise([first, *cuts, last]):
                votes = labels[np.arange(begin // chunk, end // chunk + 1).clip(max=len(labels) - 1)]
                runs.append(Run(index, begin, end, int(np.bincount(votes).argmax())))
        return runs

    def scene(self, runs: Sequence[Run], audio: np.ndarray, channels: list[int], rest: list[np.ndarray]) -> Scene:
        """The runs with their context, then the `rest` of the recording as interference."""
        margin, parts, leads = round(MARGIN_SECONDS * self.rate), [], []
        for run in runs:
            start = self.starts[run.piece]
            leads.append(min(margin, run.start - start))
            parts.append(audio[:, run.start - leads[-1] : min(run.stop + margin, start + self._width(run))])
        joined, places = lay_apart(parts + rest, self.rate)
        firsts = [place + lead for place, lead in zip(places, leads, strict=False)]
        spans = [slice(first, first + run.length) for first, run in zip(firsts, runs, strict=True)]
        others = [slice(at + margin, at + side.shape[1]) for side, at in zip(rest, places[len(runs) :], strict=True)]
        clues, piece = [self._clue(run) for run in runs], self.pieces[0]
        return Scene(joined, self.rate, channels, len(piece.audio), piece.input_rate, spans, clues, others)

    def times(self, run: Run) -> tuple[str, float, float]:
        """The run's utterance, and its start and end there in seconds."""
        piece = self.pieces[run.piece]
        origin = self.starts[run.piece] + piece.keep.start - piece.offset
        return piece.clue.name, (run.start - origin) / self.rate, (run.stop - origin) / self.rate

    def describe(self) -> str:
        first, last = self.pieces[0], self.pieces[-1]
        if first.clue.name != last.clue.name:
            return f"{first.clue.name} to {last.clue.name}"
        if first.offset == 0 and last.last:
            return first.clue.name
        return _part_name(first.clue.name, first.offset / self.rate, (last.offset + last.length) / self.rate)

    def _clue(self, run: Run) -> Clue:
        """Named for messages: what is said of a part must not seem to hold for the whole utterance."""
        piece, (name, start, end) = self.pieces[run.piece], self.times(run)
        whole = start == 0 and piece.last and run.length == piece.length
        return piece.clue if whole else replace(piece.clue, name=_part_name(name, start, end))

    def _width(self, run: Run) -> int:
        return self.pieces[run.piece].audio.shape[1]


def _part_name(name: str, start: float, end: float) -> str:
    return f"{name}, {start:.0f} to {end:.0f} s"
