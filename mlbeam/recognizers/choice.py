"""A recognizer named by options, to be loaded in whichever process needs it."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mlbeam.errors import MlbeamError
from mlbeam.recognizers.kaldi_directory import recipe_files
from mlbeam.recognizers.protocol import Recognizer
lazy from mlbeam.recognizers.kaldi import Kaldi
lazy from mlbeam.recognizers.sphinx import Sphinx


@dataclass(frozen=True)
class RecognizerChoice:
    kind: str = "pocketsphinx"
    model: Path | None = None
    lm: Path | None = None
    dictionary: Path | None = None
    jsgf: Path | None = None
    graph: Path | None = None

    @classmethod
    def parse(cls, name: str, **files: str | Path | None) -> RecognizerChoice:
        """`name` is pocketsphinx, pocketsphinx:MODEL_DIR or kaldi:MODEL_DIR."""
        kind, _, model = name.partition(":")
        kind = kind.lower()
        if kind not in ("pocketsphinx", "kaldi") or (kind == "kaldi" and not model):
            raise MlbeamError(f"recognizer '{name}': not pocketsphinx, pocketsphinx:MODEL_DIR or kaldi:MODEL_DIR")
        for option, path in files.items():
            if path and (option == "graph") != (kind == "kaldi"):
                raise MlbeamError(f"{path}: {kind} takes no {option}")
        return cls(
            kind, **{option: Path(path).absolute() for option, path in {"model": model, **files}.items() if path}
        )

    def files(self) -> list[Path]:
        """What the results depend on, as far as it shows from here."""
        named = [path for path in (self.model, self.lm, self.dictionary, self.jsgf, self.graph) if path]
        found = [file for path in named for pattern in ("*", "conf/*", "graph*/*") for file in path.glob(pattern)]
        if self.kind == "kaldi" and self.model:
            found += recipe_files(self.model)
        return sorted(path for path in {*named, *found} if path.is_file())


@lru_cache(maxsize=1)
def load_recognizer(choice: RecognizerChoice, stamp: object = None) -> Recognizer:
    """`stamp` changes when the files do, for a process that outlives one run."""
    if choice.kind == "kaldi":
        return Kaldi(str(choice.model), choice.graph)
    return Sphinx(choice.model, lm=choice.lm, dictionary=choice.dictionary, jsgf=choice.jsgf)
