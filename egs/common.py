"""What the benchmarks share: data directories, cached stock decodes, the peer chain, and timing of whole commands."""

import functools
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import peers
import soundfile
from pocketsphinx import Decoder

from mlbeam.evaluate.wer import Errors, count_errors
from mlbeam.io.atomic import write_text
from mlbeam.io.corpus import read_corpus
from mlbeam.io.tables import read_table, write_table

RATE = 16000
CACHE = Path(os.environ.get("MLBEAM_BENCHMARK_CACHE", Path(__file__).parent / "rooms" / "exp" / "cache"))


@dataclass
class Data:
    """A data directory of WAV files at 16 kHz, with `text`, and perhaps `utt2scene` and `clean.scp`."""

    path: Path

    def __post_init__(self):
        corpus = read_corpus([self.path])
        self.text = corpus.text
        self.speakers = {name: [own.name for own in said] for name, said in corpus.by_speaker().items()}
        scenes = self.path / "utt2scene"
        self.scene_of = read_table(scenes) if scenes.exists() else {own.name: own.speaker for own in corpus.utterances}
        self.seconds = sum(soundfile.info(path).duration for path in read_table(self.path / "wav.scp").values())

    def audio(self, table="wav.scp"):
        return read_audio(self.path / table)


def read_audio(scp):
    """Each utterance as (channels, samples)."""
    return {name: soundfile.read(path, always_2d=True)[0].T for name, path in read_table(scp).items()}


@functools.cache
def _stock_decoder():
    return Decoder(loglevel="FATAL")


def stock_decode(waveform, *, fresh=False):
    """pocketsphinx at its defaults, on audio scaled to a peak of 20000: the words, and the CPU seconds taken."""
    waveform = np.asarray(waveform, np.float64)
    pcm = np.round(waveform * (20000 / max(np.abs(waveform).max(), 1e-9))).astype("<i2").tobytes()
    path = CACHE / "decodes" / hashlib.sha256(pcm).hexdigest()
    if fresh or not path.exists():
        decoder = _stock_decoder()
        started = time.process_time()
        decoder.reinit_feat()
        decoder.start_utt()
        decoder.process_raw(pcm, full_utt=True)
        decoder.end_utt()
        write_text(path, json.dumps([decoder.hyp().hypstr if decoder.hyp() else "", time.process_time() - started]))
    return tuple(json.loads(path.read_text()))


def stock_words(audio):
    """Of the first channel of each utterance."""
    return {name: stock_decode(np.atleast_2d(samples)[0])[0] for name, samples in audio.items()}


def best_peer(data):
    """nara_wpe, then OverIVA, both pooled over the speaker: each utterance's audio, and each stage's CPU seconds."""
    audio, outputs, seconds = data.audio(), {}, np.zeros(2)
    for names in data.speakers.values():
        signal = peers.without_dead_channels(np.concatenate([audio[name] for name in names], axis=1))
        for index, stage in enumerate((peers.nara_wpe, peers.overiva)):
            signal, taken = timed(stage, signal)
            seconds[index] += taken
        outputs |= zip(names, np.split(signal, np.cumsum([audio[name].shape[1] for name in names])[:-1]), strict=True)
    return outputs, seconds


def timed(function, *arguments, **options):
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


@dataclass
class Finished:
    stdout: bytes
    cpu: float  # seconds, start-up and child processes included
    wall: float
    memory: float  # MiB at the peak, of the largest process


def command(*arguments, stdin=None):
    """Run a whole command."""
    # A small parent of its own reports the usage: a child of this process would inherit this one's peak memory.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)"
    )
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", launcher, *map(str, arguments)], stdin=stdin, capture_output=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    cpu, kibibytes = map(float, done.stderr.split()[-2:])
    return Finished(done.stdout, cpu, time.perf_counter() - started, kibibytes / 1024)


def side_by_side(jobs):
    """Runs {name: (function, *arguments)}, a core for each. Times are CPU times, so they do not disturb each other."""
    with ProcessPoolExecutor() as pool:
        futures = {name: pool.submit(*job) for name, job in jobs.items()}
        return {name: future.result() for name, future in futures.items()}


def beamform(path, output, *options):
    """`mlbeam beamform`, from scratch: stock pocketsphinx's words for its audio, and the command's CPU seconds."""
    shutil.rmtree(output, ignore_errors=True)
    cpu = mlbeam("beamform", path, "-o", output, *options).cpu
    return stock_words(read_audio(output / "wav.scp")), cpu


def decode_peer(data, output=None):
    """The best peer: stock pocketsphinx's words for its audio, and each stage's CPU seconds."""
    audio, seconds = best_peer(data)
    if output:
        write_directory(output, audio)
    return stock_words(audio), seconds


def write_directory(folder, audio, **tables):
    """A data directory of `audio`, under one gain that keeps it from clipping, with any other tables."""
    folder.mkdir(parents=True, exist_ok=True)
    gain = min(1, 0.9 / max(np.abs(samples).max() for samples in audio.values()))
    paths = {name: (folder / f"{name}.wav").absolute() for name in audio}
    for name, samples in audio.items():
        soundfile.write(paths[name], gain * samples.T, RATE)
    for name, rows in {"wav.scp": paths, **tables}.items():
        write_table(folder / name, rows)
    return folder


def mlbeam(*arguments, stdin=None):
    return command("mlbeam", *arguments, stdin=stdin)


def decode(path, *options):
    """`mlbeam decode`: each utterance's words, and the CPU seconds taken."""
    done = mlbeam("decode", path, *options)
    return dict([*line.split(maxsplit=1), ""][:2] for line in done.stdout.decode().splitlines()), done.cpu


def wer(text, words, names=None):
    return count_errors({name: text[name] for name in names or words}, words)


def pool(tables):
    """Tables of errors as one, with the rows that all of them have."""
    rows = [row for row in tables[0] if all(row in own for own in tables)]
    return {row: Errors(np.vstack([own[row].counts for own in tables])) for row in rows}


def with_interval(errors, sign=""):
    return "{:{s}.1f} ({:{s}.1f} to {:{s}.1f})".format(errors.rate, *errors.interval(), s=sign)


def table(header, rows):
    """Text with the first column on the left and the others on the right."""
    cells = [[f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]).rstrip()
        for row in cells
    ]
    return "\n".join(lines) + "\n"


def machine():
    info = Path("/proc/cpuinfo")
    names = (
        [line.partition(":")[2].strip() for line in info.read_text().splitlines() if line.startswith("model name")]
        if info.exists()
        else []
    )
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
