"""From a command's shared options to a plan, and from its results to the side outputs that they ask for."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np

from mlbeam.beamformers.geometry import delays_from_direction, delays_from_place
from mlbeam.errors import MlbeamError
from mlbeam.evaluate.wer import count_errors
from mlbeam.io.archives import read_int_vectors
from mlbeam.io.atomic import refuse_overwrite, refuse_unwritable, write_text
from mlbeam.io.corpus import Corpus, read_corpus
from mlbeam.io.numbers import format_delays, read_delays, read_positions
from mlbeam.io.tables import read_lines, read_table
from mlbeam.options import Options
from mlbeam.pipeline.corpus_run import Plan, Results, run_corpus
from mlbeam.pipeline.job import Job, SpeakerResult
from mlbeam.pipeline.resuming import Shelf
from mlbeam.recognizers.choice import RecognizerChoice
lazy from mlbeam.evaluate.report import render_report


def choose_recognizer(given: Mapping[str, Any]) -> RecognizerChoice:
    return RecognizerChoice.parse(
        given["recognizer"], **{name: given[name] for name in ("lm", "dictionary", "jsgf", "graph")}
    )


def read_alignments(specifier: str | None) -> dict[str, np.ndarray] | None:
    return dict(read_int_vectors(specifier)) if specifier else None


class Request:
    def __init__(self, given: Mapping[str, Any], outputs: Iterable[Path | None], **wanted: Any) -> None:
        """`wanted` are the fields of `Job` that say which results the command needs."""
        self.given = given
        self.corpus = corpus = read_corpus(given["inputs"], given["rttm"])
        self.text = _read_text(given["text"], corpus) if given["text"] else corpus.text
        positions = read_positions(given["positions"]) if given["positions"] else None

        settings = {field.name: given[field.name] for field in dataclasses.fields(Options) if field.name in given}
        settings["without"] = ",".join(given["without"]).lower().replace(",", " ").split()
        settings["delays"] = _look_direction(given, positions)
        weights, auxiliary = (given.get(name) and given[name].absolute() for name in ("weights", "auxiliary"))
        job = Job(
            Options(**settings),
            choose_recognizer(given),
            weights,
            auxiliary,
            None if positions is None else positions.tolist(),
        )
        job = dataclasses.replace(job, preview=bool(given["report"]), **wanted)
        _refuse_unused(given)

        supervised = given.get("supervised", True) and job.options.model != "none" and not given["alignments"]
        if supervised and not any(utterance.name in self.text for utterance in corpus.utterances):
            raise MlbeamError(
                f"{given['text'] or given['inputs'][0]}: has no transcript for this audio; give one with --text"
            )
        transcripts = {own.name: self.text.get(own.name, "") for own in corpus.utterances} if supervised else {}
        self.plan = Plan(
            corpus, job, transcripts, read_alignments(given["alignments"]), given.get("jobs", 1), given.get("scheduler")
        )

        read = [
            value
            for name, value in given.items()
            if isinstance(value, Path) and name not in ("report", "export_delays")
        ]
        read += [Path(given[name].rpartition(":")[2]) for name in ("delays", "alignments") if given[name]]
        self.inputs = [*corpus.input_files(), *job.files(), *read]
        written = [path for path in (*outputs, given["report"], given["export_delays"]) if path]
        refuse_overwrite(written, self.inputs)
        refuse_unwritable(written)
        if given["report"]:
            import mlbeam.evaluate.report  # noqa: F401 - fails now, not after the work, if its extra is missing

    @contextmanager
    def run(self, shelf: Shelf | None, audio_paths: Mapping[str, Path] | None = None) -> Iterator[Results]:
        """Without a `shelf` for finished speakers, a killed run cannot be resumed."""
        with tempfile.TemporaryDirectory(prefix="mlbeam-") as scratch:
            shelf = shelf or Shelf(Path(scratch), permanent=True)
            with run_corpus(self.plan, audio_paths or {}, shelf) as results:
                yield results
                self.write_side_outputs(results.speakers)

    def shelf_beside(self, output: Path | None) -> Shelf | None:
        if output is None or (output.exists() and not output.is_file()) or len(self.corpus.by_speaker()) == 1:
            return None
        return Shelf(output.absolute().with_name(f".{output.name}.resume"))

    def write_side_outputs(self, speakers: Callable[[], Iterable[SpeakerResult]]) -> None:
        if path := self.given["export_delays"]:
            scenes = (scene for result in speakers() for scene in result.scenes)
            write_text(path, format_delays((run, scene.delays) for scene in scenes for run in scene.runs))
        if path := self.given["report"]:
            write_text(path, render_report(speakers(), self.text))

    def report_wer(self, hypotheses: Mapping[str, str]) -> None:
        references = {name: self.text[name] for name in hypotheses if name in self.text}
        if references and (errors := count_errors(references, hypotheses)).words:
            click.echo(errors.describe(), err=True)


def _read_text(path: Path, corpus: Corpus) -> Mapping[str, str]:
    """For a lone recording the file may hold just the words, over any number of lines."""
    if len(corpus.utterances) > 1 or corpus.directory:
        return read_table(path)
    name, lines = corpus.utterances[0].name, [line for _, line in read_lines(path)]
    if any(line.split()[0] == name for line in lines):
        return read_table(path)
    return {name: " ".join(lines)} if lines else {}


def _look_direction(given: Mapping[str, Any], positions: np.ndarray | None) -> list[float] | None:
    ways = [name for name in ("delays", "direction", "place") if given[name] is not None]
    if len(ways) > 1:
        raise MlbeamError(f"--{ways[0]} and --{ways[1]} both give the look direction; use one")
    if not ways or ways == ["delays"]:
        return read_delays(given["delays"]) if ways else None
    if positions is None:
        raise MlbeamError(f"--{ways[0]} needs the microphones' --positions")
    numbers = given[ways[0]]
    if ways == ["direction"] and len(numbers) in (1, 2):
        return delays_from_direction(positions, *numbers).tolist()
    if ways == ["place"] and len(numbers) in (2, 3):
        return delays_from_place(positions, [*numbers, 0][:3]).tolist()
    raise MlbeamError(f"--{ways[0]} takes {'AZIMUTH[,ELEVATION]' if ways == ['direction'] else 'X,Y[,Z]'}")


def _refuse_unused(given: Mapping[str, Any]) -> None:
    steering = ["supervised", "sequential", "alignments", "auxiliary"]
    cause, unused = "--model none", steering if given["model"] == "none" else []
    if given.get("weights"):
        cause, unused = "--weights", [*steering, "delays", "direction", "place", "taps"]
    for name in unused:
        if given.get(name):
            raise MlbeamError(f"--{name.replace('auxiliary', 'aux')} has no effect with {cause}")
