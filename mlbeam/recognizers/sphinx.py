"""pocketsphinx as the recognizer."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pocketsphinx import Decoder

from mlbeam.auxiliary.mixture import MixtureModel
from mlbeam.errors import MlbeamError
from mlbeam.frontend.sphinx_config import sphinx_front_end
from mlbeam.io.tables import read_lines
from mlbeam.recognizers.protocol import Word, spoken_words
from mlbeam.recognizers.sphinx_model import read_mixtures, read_projection, write_bare_front_end, write_mixtures
from mlbeam.recognizers.state_paths import TimedStates, state_path

# Its own words are poor, but they adapt as well as those of a full search, at a fifth of the cost.
ROUGH_SEARCH: dict[str, Any] = {"fwdflat": False, "bestpath": False, "maxhmmpf": 1500, "maxwpf": 10, "topn": 2}
ROUGH_SEARCH |= {"beam": 1e-35, "pbeam": 1e-35, "wbeam": 1e-20}
# Adapted features deserve more trust against the language model than the stock weights, 8.5 and 9.5, give them.
FULL_SEARCH: dict[str, Any] = {"maxhmmpf": 5000, "fwdflatlw": 7.5, "bestpathlw": 7.5}
# A speaker's model deserves more still, with a penalty that keeps short words out. That is not for a grammar, whose
# search takes the penalty to the power of its weight.
SPEAKER_SEARCH = FULL_SEARCH | {"fwdflatlw": 6.5, "bestpathlw": 6.5, "wip": 0.05}
UNKNOWN_WORD_STAND_INS = ("[SPEECH]", "[NOISE]", "<sil>")
LEAST_FRAMES = 10


class Sphinx:
    maps_features = True

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        lm: str | Path | None = None,
        dictionary: str | Path | None = None,
        jsgf: str | Path | None = None,
    ) -> None:
        """Whatever is left out is the US English one that comes with pocketsphinx."""
        if lm and jsgf:
            raise MlbeamError(f"{jsgf}: a grammar and a language model cannot both be used")
        files = {
            option: str(path)
            for option, path in (("hmm", model), ("lm", lm), ("dict", dictionary), ("jsgf", jsgf))
            if path
        }
        for path in files.values():
            if not Path(path).exists():
                raise MlbeamError(f"{path}: No such file or directory")
        for part in ("mdef", "means", "variances", "transition_matrices") if model else ():
            if not Path(str(model), part).is_file():
                raise MlbeamError(f"{model}: not a pocketsphinx model: it has no '{part}'")
        self._files = files
        self._name = ", ".join(files.values()) or "pocketsphinx"
        self._rough = self._load(ROUGH_SEARCH)
        if dictionary and not any(self._rough.lookup_word(line.split()[0]) for _, line in read_lines(files["dict"])):
            raise MlbeamError(f"{dictionary}: has no word whose phones the acoustic model knows")
        self._search = self._rough.current_search()
        self.front_end = sphinx_front_end(self._rough.config, self._name, read_projection(self._rough.config))

    @cached_property
    def mixtures(self) -> MixtureModel:
        return read_mixtures(self._rough.config)

    @cached_property
    def _full(self) -> Decoder:
        return self._load(FULL_SEARCH)

    def decode(self, cepstra: Sequence[np.ndarray]) -> list[list[Word]]:
        return [self._words(self._full, own) for own in cepstra]

    def decode_under(
        self, mixtures: MixtureModel, cepstra: Sequence[np.ndarray], matrix: np.ndarray | None = None
    ) -> list[list[Word]]:
        """`matrix` multiplies rows of features from the right, before `mixtures` score them."""
        with TemporaryDirectory(prefix="mlbeam-") as folder:
            files = write_mixtures(mixtures, self._rough.config, Path(folder))
            files |= write_bare_front_end(mixtures.dimension, self._rough.config, Path(folder))
            search = FULL_SEARCH if "jsgf" in self._files else SPEAKER_SEARCH
            decoder = self._load(search | files | {"mmap": False})
        features = [own if matrix is None else own @ matrix for own in self.front_end.features(cepstra)]
        return [self._words(decoder, *own) for own in zip(cepstra, features, strict=True)]

    def align(self, cepstra: Sequence[np.ndarray], transcripts: Sequence[str] | None = None) -> list[np.ndarray | None]:
        if transcripts is None:
            return [self._align_hypothesis(own) for own in cepstra]
        spelled = [[self._spelling(word) for word in spoken_words(text)] for text in transcripts]
        return [self._align_words(own, words) for own, words in zip(cepstra, spelled, strict=True)]

    def _load(self, search: dict[str, Any]) -> Decoder:
        try:
            return Decoder(loglevel="FATAL", **self._files, **search)
        except (RuntimeError, ValueError) as error:
            raise MlbeamError(
                f"{self._name}: pocketsphinx cannot load this (are all its words in the dictionary?)"
            ) from error

    def _words(self, decoder: Decoder, cepstra: np.ndarray, features: np.ndarray | None = None) -> list[Word]:
        """`features` are for a decoder with a bare front end."""
        if len(cepstra) < LEAST_FRAMES or not (cepstra[:, 0] >= 0).any():  # digital silence has no mean to remove
            return []
        _search(decoder, cepstra if features is None else features)
        seconds = self.front_end.shift / self.front_end.rate
        return [
            Word(re.sub(r"\(\d+\)$", "", part.word), part.start_frame * seconds, (part.end_frame + 1) * seconds)
            for part in decoder.seg() or ()
            if not re.fullmatch(r"<.*>|\[.*\]|\+\+.*|\(NULL\)", part.word)
        ]

    def _align_hypothesis(self, cepstra: np.ndarray) -> np.ndarray | None:
        self._rough.activate_search(self._search)
        if not (words := self._words(self._rough, cepstra)):
            return None
        states = self._align_states(cepstra)
        return self._align_words(cepstra, [word.text for word in words]) if states is None else states

    def _align_words(self, cepstra: np.ndarray, words: list[str]) -> np.ndarray | None:
        if not words or len(cepstra) < 3 * len(words):
            return None
        config = self._rough.config
        config["beam"] = config["pbeam"] = config["wbeam"] = 1e-80  # one sentence is cheap to search widely
        config["maxhmmpf"] = -1
        self._rough.set_align_text(" ".join(words))
        return self._align_states(cepstra) if self._words(self._rough, cepstra) else None

    def _align_states(self, cepstra: np.ndarray) -> np.ndarray | None:
        """The states along the last search's words. pocketsphinx's own pass would score every Gaussian again."""
        try:
            self._rough.set_alignment()
        except RuntimeError:
            return None
        words = [
            TimedStates(word.start, word.duration, np.array([int(state.name) for phone in word for state in phone]))
            for word in self._rough.get_alignment()
        ]
        return state_path(self.mixtures, self.front_end.features([cepstra])[0], words)

    def _spelling(self, word: str) -> str:
        return next(form for form in (word, word.upper(), *UNKNOWN_WORD_STAND_INS) if self._rough.lookup_word(form))


def _search(decoder: Decoder, cepstra: np.ndarray) -> None:
    decoder.start_utt()
    decoder.process_cep(cepstra.astype(np.float32).tobytes(), full_utt=True)
    decoder.end_utt()
