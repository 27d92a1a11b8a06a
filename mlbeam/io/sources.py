"""Where a recording comes from: files, a command, or an entry in a Kaldi archive."""

import re
import shlex
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mlbeam.errors import MlbeamError
from mlbeam.io.audio import Audio, FileAudio

UNKNOWN_SIZE = b"\xff\xff\xff\xff"


@dataclass(frozen=True)
class Source:
    paths: tuple[str, ...] = ()
    command: str | None = None
    offset: int | None = None
    folder: str = "."  # where the command runs; a cluster's workers start elsewhere

    @classmethod
    def of_files(cls, *paths: str | Path) -> Source:
        return cls(tuple(str(Path(path).absolute()) for path in paths))

    @classmethod
    def of_scp(cls, value: str) -> Source:
        """A value of wav.scp: a command ending in `|`, `ARCHIVE:OFFSET`, a file, or one file for each channel."""
        if value.endswith("|"):
            return cls(command=value[:-1].strip(), folder=str(Path.cwd()))
        with suppress(OSError):  # a list of files can be too long to be one name
            if Path(value).exists():
                return cls.of_files(value)
        if entry := re.fullmatch(r"(.+):(\d+)", value):
            return cls(cls.of_files(entry[1]).paths, offset=int(entry[2]))
        with suppress(ValueError, OSError):
            if any(Path(path).is_file() for path in shlex.split(value)):
                return cls.of_files(*shlex.split(value))
        return cls.of_files(value)

    def mentioned_files(self) -> list[str]:
        """The files that it reads, as far as they show: a command's words that name files count."""
        if self.command is None:
            return list(self.paths)
        read_from = re.sub(r">\s*\S+", "", self.command)
        words = re.split(r"[\s|;<>()='\"]+", read_from)
        with suppress(ValueError):
            words += shlex.split(read_from)
        return [str(path) for word in words if len(word) < 255 and (path := Path(self.folder, word)).is_file()]

    @contextmanager
    def open(self) -> Iterator[Audio]:
        if self.command is None and self.offset is None:
            yield FileAudio(self.paths)
            return
        with tempfile.NamedTemporaryFile(prefix="mlbeam-") as spool:
            name = self._run(spool) if self.command is not None else self._extract(spool)
            spool.flush()
            yield FileAudio([spool.name], name)

    def _run(self, spool: IO[bytes]) -> str:
        name = f"'{self.command} |'"
        finished = subprocess.run(
            ["bash", "-o", "pipefail", "-c", str(self.command)],
            stdin=subprocess.DEVNULL,
            stdout=spool,
            stderr=subprocess.PIPE,
            cwd=self.folder,
        )
        if finished.returncode:
            said = finished.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise MlbeamError(f"{name}: failed with exit status {finished.returncode}" + (said and f": {said}"))
        _forget_wav_length(spool)
        return name

    def _extract(self, spool: IO[bytes]) -> str:
        name = f"{self.paths[0]}:{self.offset}"
        try:
            with Path(self.paths[0]).open("rb") as archive:
                archive.seek(self.offset or 0)
                header = archive.read(8).ljust(8)
                if not header.startswith(b"RIFF"):
                    raise MlbeamError(f"{name}: no WAV starts at this offset")
                spool.write(header + archive.read(struct.unpack("<I", header[4:])[0]))
        except OSError as error:
            raise MlbeamError(f"{name}: {error.strerror}") from error
        return name


def _forget_wav_length(spool: IO[bytes]) -> None:
    """A program that writes to a pipe cannot go back to fill in the length, so read such a WAV to its end."""
    end = spool.seek(0, 2)
    spool.seek(0)
    header = spool.read(4096)
    data = header.find(b"data", 12)
    if header.startswith(b"RIFF") and data > 0 and header[4:8] != struct.pack("<I", end - 8):
        for position in (4, data + 4):
            spool.seek(position)
            spool.write(UNKNOWN_SIZE)
