"""Word error rate, with bootstrap intervals over utterances."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from kaldialign import edit_distance

from mlbeam.recognizers.protocol import spoken_words

DRAWS = 2000


@dataclass(frozen=True)
class Errors:
    counts: np.ndarray  # (utterances, 4): reference words, insertions, deletions, substitutions

    @property
    def words(self) -> int:
        return int(self.counts[:, 0].sum())

    @property
    def total(self) -> int:
        return int(self.counts[:, 1:].sum())

    @property
    def rate(self) -> float:
        """In percent."""
        return 100 * self.total / max(self.words, 1)

    def interval(self) -> tuple[float, float]:
        """95%."""
        rng = np.random.default_rng(0)
        pairs = np.column_stack([self.counts[:, 0], self.counts[:, 1:].sum(axis=1)])
        draws = np.array([pairs[rng.integers(len(pairs), size=len(pairs))].sum(axis=0) for _ in range(DRAWS)])
        low, high = np.percentile(100 * draws[:, 1] / np.maximum(draws[:, 0], 1), [2.5, 97.5])
        return float(low), float(high)

    def __sub__(self, other: Errors) -> Errors:
        """The paired difference of two hypotheses for the same references."""
        return Errors(np.column_stack([self.counts[:, 0], self.counts[:, 1:] - other.counts[:, 1:]]))

    def describe(self) -> str:
        """As Kaldi's compute-wer, then the interval, where there are utterances enough to draw from."""
        _, insertions, deletions, substitutions = self.counts.sum(axis=0)
        kinds = f"{insertions} ins, {deletions} del, {substitutions} sub"
        line = f"%WER {self.rate:.2f} [ {self.total} / {self.words}, {kinds} ]"
        return line + (" 95% interval {:.2f} to {:.2f}".format(*self.interval()) if len(self.counts) > 1 else "")


def count_errors(references: Mapping[str, str], hypotheses: Mapping[str, str]) -> Errors:
    """Case, punctuation and [noise] tags do not count. A missing hypothesis is an empty one."""
    rows = []
    for name, reference in references.items():
        said, heard = spoken_words(reference), spoken_words(hypotheses.get(name, ""))
        found = edit_distance(said, heard) if said else {"ins": len(heard), "del": 0, "sub": 0}
        rows.append([len(said), found["ins"], found["del"], found["sub"]])
    return Errors(np.array(rows, int).reshape(-1, 4))
