"""The utterances that a command works on: a lone recording, or a Kaldi data directory."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlbeam.errors import MlbeamError
from mlbeam.io.audio import Audio, Excerpt
from mlbeam.io.sources import Source
from mlbeam.io.tables import read_lines, read_table, write_table

TABLES = ("wav.scp", "segments", "utt2spk", "spk2utt", "text")
MAX_OVERSHOOT_SECONDS = 0.5  # as Kaldi's extract-segments allows


@dataclass(frozen=True)
class Utterance:
    name: str
    speaker: str
    recording: str
    source: Source
    start: float = 0.0
    end: float | None = None  # None: to the end of the recording
    channel: int | None = None

    def excerpt(self, audio: Audio) -> Excerpt:
        """This utterance's part of its recording."""
        duration = audio.length / audio.rate
        end = duration if self.end is None else self.end
        first, last = (min(math.floor(time * audio.rate + 0.5), audio.length) for time in (self.start, end))
        if end > duration + MAX_OVERSHOOT_SECONDS or first >= last:
            raise MlbeamError(f"{audio.name}: lasts {duration:.2f} s, so has no segment {self.start:g} to {end:g} s")
        if self.channel is not None and self.channel >= audio.channels:
            raise MlbeamError(f"{audio.name}: has no channel {self.channel} (segments count channels from 0)")
        return Excerpt(audio, first, last, self.channel)


@dataclass(frozen=True)
class Corpus:
    utterances: list[Utterance]
    directory: Path | None = None
    text: Mapping[str, str] = field(default_factory=dict)

    def by_speaker(self) -> dict[str, list[Utterance]]:
        speakers = defaultdict(list)
        for utterance in self.utterances:
            speakers[utterance.speaker].append(utterance)
        return dict(speakers)

    def input_files(self) -> list[str | Path]:
        sources = {utterance.source for utterance in self.utterances}
        tables = [self.directory, *(self.directory / name for name in TABLES)] if self.directory else []
        return [*tables, *(path for source in sources for path in source.mentioned_files())]


def read_corpus(inputs: Sequence[str | Path], rttm: str | Path | None = None) -> Corpus:
    """`inputs` is one data directory, one multichannel file, or one file for each channel."""
    paths = [Path(path) for path in inputs]
    if not any(path.is_dir() for path in paths):
        name = re.sub(r"\s+", "_", paths[0].stem)
        corpus = Corpus([Utterance(name, name, name, Source.of_files(*paths))])
    elif len(paths) == 1:
        corpus = _read_directory(paths[0])
    else:
        raise MlbeamError(f"{next(filter(Path.is_dir, paths))}: a data directory must be the only input")
    return corpus if rttm is None else _cut_by_rttm(corpus, Path(rttm))


def write_speaker_tables(directory: Path, utterances: Sequence[Utterance], text: Mapping[str, str]) -> None:
    speakers = Corpus(sorted(utterances, key=lambda utterance: utterance.name)).by_speaker()
    write_table(directory / "utt2spk", {u.name: u.speaker for u in utterances})
    write_table(directory / "spk2utt", {name: " ".join(u.name for u in own) for name, own in speakers.items()})
    if text:
        write_table(directory / "text", {u.name: text[u.name] for u in utterances if u.name in text})


def _read_directory(directory: Path) -> Corpus:
    scp = directory / "wav.scp"
    if not scp.exists():
        raise MlbeamError(f"{directory}: not a data directory: it has no wav.scp")
    sources = {}
    for name, value in read_table(scp).items():
        if not value:
            raise MlbeamError(f"{scp}: '{name}' has no file or command")
        sources[name] = Source.of_scp(value)
    if (segments := directory / "segments").exists():
        utterances = [_segment(name, value, sources, segments) for name, value in read_table(segments).items()]
    else:
        utterances = [Utterance(name, name, name, source) for name, source in sources.items()]
    if not utterances:
        raise MlbeamError(f"{segments if segments.exists() else scp}: lists nothing")
    if (utt2spk := directory / "utt2spk").exists():
        speakers = read_table(utt2spk)
        for utterance in utterances:
            if len(speakers.get(utterance.name, "").split()) != 1:
                raise MlbeamError(f"{utt2spk}: '{utterance.name}' needs exactly one speaker")
        utterances = [replace(utterance, speaker=speakers[utterance.name]) for utterance in utterances]
    text = read_table(directory / "text") if (directory / "text").exists() else {}
    return Corpus(sorted(utterances, key=lambda utterance: utterance.name), directory, text)


def _segment(name: str, value: str, sources: Mapping[str, Source], path: Path) -> Utterance:
    try:
        recording, start_field, end_field, *channel_field = value.split()
        start, end = float(start_field), float(end_field)
        channel = int(" ".join(channel_field)) if channel_field else None
    except ValueError:
        raise MlbeamError(f"{path}: '{name} {value}' is not 'UTTERANCE RECORDING START END [CHANNEL]'") from None
    if recording not in sources:
        raise MlbeamError(f"{path}: recording '{recording}' of '{name}' is not in wav.scp")
    if not (0 <= start < math.inf and (start < end < math.inf or end == -1)) or (channel or 0) < 0:
        raise MlbeamError(f"{path}: '{name} {value}' has impossible times or a negative channel")
    return Utterance(name, name, recording, sources[recording], start, None if end == -1 else end, channel)


def _cut_by_rttm(corpus: Corpus, path: Path) -> Corpus:
    sources = {utterance.recording: utterance.source for utterance in corpus.utterances}
    turns: list[tuple[str, float, float, str]] = []
    for number, line in read_lines(path):
        fields = line.split()
        if fields[0].upper() == "SPEAKER":
            try:
                turns.append((fields[1], float(fields[3]), float(fields[3]) + float(fields[4]), fields[7]))
                if not 0 <= turns[-1][1] <= turns[-1][2] < math.inf:
                    raise ValueError
            except ValueError, IndexError:
                raise MlbeamError(f"{path}:{number}: not 'SPEAKER FILE CHANNEL START LENGTH _ _ NAME'") from None
    if len(sources) == 1 == len({turn[0] for turn in turns}):  # one recording on each side: names need not agree
        turns = [(next(iter(sources)), *turn[1:]) for turn in turns]
    utterances = {}
    for recording, start, end, speaker in turns:
        if recording in sources and end > start:
            # Diarization labels hold within one recording only.
            name = f"{recording}-{speaker}-{round(start * 100):07d}-{round(end * 100):07d}"
            utterances[name] = Utterance(name, f"{recording}-{speaker}", recording, sources[recording], start, end)
    if silent := sorted(set(sources) - {utterance.recording for utterance in utterances.values()}):
        raise MlbeamError(f"{path}: has no SPEAKER line for recording '{silent[0]}'")
    return Corpus([utterances[name] for name in sorted(utterances)], corpus.directory)
