"""Reading audio lazily, by span, and writing it as 16-bit without clipping.

Audio is float32 at full scale 1, shaped (channels, samples).
"""

import logging
import math
import struct
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
import soundfile
import soxr

from mlbeam.errors import MlbeamError
from mlbeam.io.atomic import atomic_path

log = logging.getLogger(__name__)

MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_CHANNELS = 64
BLOCK = 1 << 18
FULL_SCALE = 32768


class Audio(Protocol):
    """Multichannel audio that is read a span at a time."""

    name: str
    rate: int
    channels: int
    length: int

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples start to stop, as (channels, samples)."""
        ...


def check_limits(name: str, rate: int, channels: int, length: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise MlbeamError(f"{name}: a rate of {rate} Hz is outside the limits, {MIN_RATE} to {MAX_RATE}")
    if channels > MAX_CHANNELS:
        raise MlbeamError(f"{name}: {channels} channels are past the limit of {MAX_CHANNELS}")
    if not length or not channels:
        raise MlbeamError(f"{name}: holds no audio")


def to_float(samples: np.ndarray) -> np.ndarray:
    """A float32 copy. Integers are PCM, at the full scale of their type; 64-bit ones, numpy's default, at 16 bits'."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, order="C")
    half = 2.0 ** (8 * samples.itemsize - 1) if samples.itemsize < 8 else FULL_SCALE
    return (samples / half - (samples.dtype.kind == "u")).astype(np.float32, order="C")


class ArrayAudio:
    def __init__(self, samples: np.ndarray, rate: int, name: str = "audio") -> None:
        self.name, self.rate, self.samples = name, rate, samples
        self.channels, self.length = samples.shape
        check_limits(name, rate, self.channels, self.length)

    def read(self, start: int, stop: int) -> np.ndarray:
        return to_float(self.samples[:, start:stop])


class FileAudio:
    """One multichannel file, or several files that start together and whose channels are stacked.

    A file that ends early reads as zeros from there on, which screening treats as a dead microphone.
    """

    def __init__(self, paths: Sequence[str | Path], name: str | None = None) -> None:
        self.paths = [Path(path) for path in paths]
        self.name = name or str(paths[0])
        self._labels = [name or str(path) for path in paths]
        self._shapes: list[tuple[int, int]] = []
        for path, label in zip(self.paths, self._labels, strict=True):
            with _opened(path, label) as file:
                check_limits(label, file.samplerate, file.channels, file.frames)
                if self._shapes and file.samplerate != self.rate:
                    raise MlbeamError(f"{label}: its rate is {file.samplerate} Hz, but {self.name} has {self.rate} Hz")
                self.rate: int = file.samplerate
                self._shapes.append((file.channels, file.frames))
            _refuse_cut_wav(path, label)
        self.channels = sum(channels for channels, _ in self._shapes)
        self.length = max(length for _, length in self._shapes)
        check_limits(self.name, self.rate, self.channels, self.length)
        for label, (_, length) in zip(self._labels, self._shapes, strict=True):
            if self.length - length > self.rate // 100:
                log.warning("%s: ends %.2f s before the other channels", label, (self.length - length) / self.rate)

    def read(self, start: int, stop: int) -> np.ndarray:
        audio = np.zeros((self.channels, min(stop, self.length) - start), np.float32)
        row = 0
        for path, label, (channels, length) in zip(self.paths, self._labels, self._shapes, strict=True):
            if (count := min(stop, length) - start) > 0:
                with _opened(path, label) as file:
                    file.seek(start)
                    block = file.read(count, dtype="float32", always_2d=True)
                if len(block) < count:
                    raise MlbeamError(f"{label}: cut short at {(start + len(block)) / self.rate:.2f} s")
                audio[row : row + channels, :count] = block.T
            row += channels
        return audio


class Excerpt:
    """A span of other audio, with all its channels or one."""

    def __init__(self, whole: Audio, start: int, stop: int, channel: int | None = None) -> None:
        self.whole, self.start, self.length = whole, start, stop - start
        self.name, self.rate = whole.name, whole.rate
        self.channels = whole.channels if channel is None else 1
        self._channel = channel

    def moved(self, start: int, stop: int) -> Excerpt:
        """Another span of the same channels, counted from the start of this one."""
        return Excerpt(self.whole, self.start + start, self.start + stop, self._channel)

    def read(self, start: int, stop: int) -> np.ndarray:
        samples = self.whole.read(self.start + start, self.start + min(stop, self.length))
        return samples if self._channel is None else samples[[self._channel]]


def read_resampled(audio: Audio, rate: int, start: int, stop: int) -> np.ndarray:
    """A span of `audio` at another rate, at which `start` and `stop` are counted. Non-finite samples become zero."""
    if rate == audio.rate:
        return finite(audio.read(start, stop), audio.name)
    common = math.gcd(rate, audio.rate)
    up, down = rate // common, audio.rate // common
    margin = rate // 20  # lets the filter settle; whole periods keep the two time lines aligned
    first, last = max(start - margin, 0) // up, -(-(stop + margin) // up)
    source = finite(audio.read(first * down, last * down), audio.name)
    span = soxr.resample(np.pad(source, ((0, 0), (0, down))).T, audio.rate, rate).T
    return np.ascontiguousarray(span[:, start - first * up : stop - first * up])


def length_at(audio: Audio, rate: int) -> int:
    return -(-audio.length * rate // audio.rate)


def blocks(audio: Audio) -> Iterator[np.ndarray]:
    return (read_resampled(audio, audio.rate, start, start + BLOCK) for start in range(0, audio.length, BLOCK))


class MonoSpool:
    """One channel gathered block by block in a temporary file, so that its peak is known before it is written."""

    def __init__(self, spool: BinaryIO) -> None:
        self._spool, self.peak = spool, 0.0

    def write(self, block: np.ndarray) -> None:
        self.peak = max(self.peak, float(np.abs(block).max(initial=0)))
        self._spool.write(block.astype(np.float32).tobytes())

    def pcm(self, least_peak: float) -> Iterator[np.ndarray]:
        gain = np.clip(self.peak, least_peak, (FULL_SCALE - 2) / FULL_SCALE) / self.peak if self.peak else 1.0
        self._spool.seek(0)
        while raw := self._spool.read(4 * BLOCK):
            yield np.rint(np.frombuffer(raw, np.float32) * np.float64(gain * FULL_SCALE)).astype(np.int16)


@contextmanager
def mono_writer(path: str | Path, rate: int, *, least_peak: float = 0.0) -> Iterator[MonoSpool]:
    """Write mono 16-bit audio, in the format that the suffix names.

    The level is kept, unless the peak would clip or lies under `least_peak`: then one gain scales the whole file.
    """
    container = output_format(path)
    with atomic_path(path) as temporary, tempfile.TemporaryFile(dir=temporary.parent) as scratch:
        yield (spool := MonoSpool(scratch))
        try:
            with soundfile.SoundFile(temporary, "w", rate, 1, "PCM_16", format=container) as file:
                for block in spool.pcm(least_peak):
                    file.write(block)
        except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts on a short write
            raise MlbeamError(f"{path}: cannot write: {getattr(error, 'error_string', 'the disk is full')}") from error


def output_format(path: str | Path) -> str:
    suffix = Path(path).suffix[1:].upper()
    container = {"": "WAV", "SPH": "NIST", "AIF": "AIFF"}.get(suffix, suffix)
    if not soundfile.check_format(container, "PCM_16"):
        raise MlbeamError(f"{path}: cannot write 16-bit audio in this format; use .wav or .flac")
    return container


@contextmanager
def _opened(path: Path, label: str) -> Iterator[soundfile.SoundFile]:
    try:
        path.open("rb").close()  # libsndfile says only "System error"
        with soundfile.SoundFile(path) as file:
            yield file
    except OSError as error:
        raise MlbeamError(f"{label}: {error.strerror}") from error
    except soundfile.LibsndfileError as error:
        raise MlbeamError(f"{label}: not audio, damaged or cut short ({error.error_string})") from error
    except TypeError as error:
        raise MlbeamError(f"{label}: raw audio has no header that gives its rate and channels") from error


def _refuse_cut_wav(path: Path, label: str) -> None:
    """libsndfile reads a WAV that was cut short as if it were whole."""
    with path.open("rb") as file:
        tag, size = struct.unpack("<4sI", file.read(8))
    streamed = size >= 0x7FFF0000  # what programs write when they cannot know the length
    if tag == b"RIFF" and not streamed and (missing := size + 8 - path.stat().st_size) > 64:
        raise MlbeamError(f"{label}: cut short; its header promises {missing} more bytes")


def finite(samples: np.ndarray, name: str) -> np.ndarray:
    if not (sound := np.isfinite(samples)).all():
        log.warning("%s: %d samples are NaN or infinite, and are read as zero", name, sound.size - sound.sum())
        samples[~sound] = 0
    return samples
