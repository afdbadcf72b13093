"""Files, folders and pipes as bytes and lines that can be read more than once."""

import gzip
import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from reviewpulse.errors import UsageError
from reviewpulse.files.options import Format

MAX_LINE_CHARACTERS = 4_000_000
# Stands in for a line that is too long. Decoding never gives it, and like bad bytes it can't be encoded.
_TOO_LONG = "\ud800"
_BUFFER_BYTES = 1 << 16
_SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".txt": "lines",
}


class Source:
    """One file or pipe. What is read from a pipe before `stop_recording` is kept on disk, to read again."""

    def __init__(self, path: str) -> None:
        self.name = "stdin" if path == "-" else path
        self.suffix_format = _format_of(Path(path))
        self._pipe = None if path != "-" and Path(path).is_file() else _Pipe(path)

    @property
    def is_pipe(self) -> bool:
        return self._pipe is not None

    def stop_recording(self) -> None:
        """The next `open` is the last that reaches the end. Later ones see only what was kept."""
        if self._pipe:
            self._pipe.recording = False

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The bytes from the start, unzipped."""
        with io.BufferedReader(
            _Replay(self._pipe) if self._pipe else io.FileIO(self.name), _BUFFER_BYTES
        ) as raw:
            yield gzip.GzipFile(fileobj=raw) if raw.peek(1)[:1] == b"\x1f" else raw

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(size))

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        with self.open() as stream:
            if not self._pipe and not isinstance(stream, gzip.GzipFile):
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield copy

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[io.TextIOWrapper]:
        with self.open() as stream, io.TextIOWrapper(stream, encoding, "surrogateescape", newline="") as text:
            yield text

    def lines(self, encoding: str) -> Iterator[str]:
        """Each line with its end. `flaw_in` tells which could not be read."""
        with self.open_text(encoding) as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    while line and line[-1] not in "\r\n":
                        line = text.readline(MAX_LINE_CHARACTERS)
                    line = _TOO_LONG
                yield line


def flaw_in(text: str) -> str | None:
    """Why these lines from `Source.lines` can't be used, if so."""
    try:
        text.encode()
    except UnicodeEncodeError:
        if _TOO_LONG in text:
            return f"the line is longer than {MAX_LINE_CHARACTERS:,} characters"
        return "the row has bytes that don't fit the file's encoding (name the right one with --encoding)"
    return None


class _Pipe:
    def __init__(self, path: str) -> None:
        self.stream = io.FileIO(0, closefd=False) if path == "-" else io.FileIO(path)
        self.kept = tempfile.TemporaryFile()  # noqa: SIM115
        self.recording = True
        self.taken = False


class _Replay(io.RawIOBase):
    """Reads what a pipe has kept, and then goes on with the pipe itself."""

    def __init__(self, pipe: _Pipe) -> None:
        self._pipe = pipe
        self._position = 0
        self._may_go_on = not pipe.taken
        pipe.taken = not pipe.recording

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        pipe = self._pipe
        pipe.kept.seek(self._position)
        size = pipe.kept.readinto(buffer)
        if not size and self._may_go_on:
            size = pipe.stream.readinto(buffer)
            if pipe.recording:
                pipe.kept.write(buffer[:size])
        self._position += size
        return size


def find_sources(paths: Sequence[str]) -> list[Source]:
    """A source for each file, and for the review files in each folder, by name."""
    sources: list[Source] = []
    for path in map(os.fspath, paths):
        if path != "-" and not (path and Path(path).exists()):
            raise UsageError(f"There is no file or folder named {path!r}.")
        sources += map(Source, _files_in(Path(path)) if path != "-" and Path(path).is_dir() else [path])
    return sources


def _files_in(folder: Path) -> list[str]:
    # Hidden files, Spark's _temporary and Excel's ~$ locks hold no reviews.
    formats = {
        path: _format_of(path)
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part[0] in "._~" for part in path.relative_to(folder).parts)
    }
    # Beside tables, a .txt file is more likely notes than reviews.
    found = [path for path, kind in formats.items() if kind not in (None, "lines")]
    found = found or [path for path, kind in formats.items() if kind]
    if not found:
        raise UsageError(f"The folder {str(folder)!r} has no file that ends in {', '.join(_SUFFIXES)}.")
    return list(map(str, found))


def _format_of(path: Path) -> Format | None:
    return _SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix)
