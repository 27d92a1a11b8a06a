"""A speaker's scenes on one time axis, with the utterances laid end to end. Channels count from 0."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from mlbeam.pipeline.job import SpeakerResult
from mlbeam.pipeline.summary import SceneSummary


@dataclass(frozen=True)
class Timeline:
    """The tables are (runs, channels), with NaN where a channel is not in use."""

    edges: np.ndarray  # (runs + 1,) seconds
    anchor: int  # the channel that the delays are measured from
    delays: np.ndarray  # seconds; NaN too where the anchor is not in use
    shares: np.ndarray
    faults: np.ndarray  # of strings

    @classmethod
    def of(cls, result: SpeakerResult) -> Timeline:
        """`result` must have scenes."""
        order = {name: index for index, name in enumerate(result.durations)}
        runs = sorted(
            ((name, start, end, scene) for scene in result.scenes for name, start, end in scene.runs),
            key=lambda run: (order.get(run[0], len(order)), *run[:2]),
        )
        shape = len(runs), max(len(scene.faults) for scene in result.scenes)
        delays, shares, faults = np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, "", object)
        for row, (*_, scene) in enumerate(runs):
            used = channels_in_use(scene)
            delays[row, used], shares[row, used] = np.take(scene.delays, used), np.take(scene.shares, used)
            faults[row, : len(scene.faults)] = scene.faults
        edges = np.array([0, *accumulate(end - start for _, start, end, _ in runs)], float)
        # Each scene has a reference of its own, and a change of reference would look like a talker's move.
        anchor = int(np.argmax(np.isfinite(delays).sum(axis=0)))
        return cls(edges, anchor, delays - delays[:, [anchor]], shares, faults)

    def mean(self, table: np.ndarray) -> np.ndarray:
        """Over time, for each channel. NaN counts as 0."""
        return np.average(np.nan_to_num(table), axis=0, weights=np.diff(self.edges))


def channels_in_use(scene: SceneSummary) -> list[int]:
    return [channel for channel, share in enumerate(scene.shares) if share > 0 or channel == scene.reference]


def seconds_of(scene: SceneSummary) -> float:
    return sum(end - start for _, start, end in scene.runs)
