"""Opening users' files, with every failure turned into an error that names the file."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, RawIOBase
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from pyqa.errors import PyqaError
from pyqa.io.limits import MOST_JSON_BYTES, check_unpacked

GZIP_MAGIC = b"\x1f\x8b"
_BLOCK_BYTES = 1 << 20


class _TooLargeError(OSError):
    """A size limit was passed. Not a PyqaError, which readers would take for one bad record."""


class _Unpacking(RawIOBase):
    """Decompresses a gzip stream, and refuses one that expands suspiciously far."""

    def __init__(self, file: BufferedReader) -> None:
        self._file, self._packed, self._unpacked = file, 0, 0
        self._gzip = gzip.GzipFile(fileobj=SimpleNamespace(read=self._read_packed), mode="rb")

    def _read_packed(self, size: int) -> bytes:
        self._packed += len(block := self._file.read(size))
        return block

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unpacked += (count := self._gzip.readinto(memoryview(buffer)[:_BLOCK_BYTES]))
        try:
            check_unpacked(self._unpacked, self._packed)
        except PyqaError as error:
            raise _TooLargeError(0, str(error)) from None
        return count


@contextmanager
def open_bytes(path: Path) -> Iterator[BufferedReader]:
    """Opens a file for reading bytes, decompressing it if it is gzipped."""
    try:
        with path.open("rb") as file:
            yield BufferedReader(_Unpacking(file)) if file.peek(2).startswith(GZIP_MAGIC) else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PyqaError(f"{path}: the gzip file is cut off or damaged ({error})") from None
    except OSError as error:
        raise PyqaError(f"{path}: {error.strerror}") from None


def read_bytes(path: Path, most: int = MOST_JSON_BYTES) -> bytes:
    with open_bytes(path) as file:
        return read_rest(file, path, most)


def read_rest(file: IO[bytes], source: Path | str, most: int = MOST_JSON_BYTES) -> bytes:
    blocks: list[bytes] = []
    size = source.stat().st_size if isinstance(source, Path) else 0  # Refuses without reading.
    while max(size, len(blocks) * _BLOCK_BYTES) <= most:
        if not (block := file.read(_BLOCK_BYTES)):
            return b"".join(blocks)
        blocks.append(block)
    raise PyqaError(f"{source}: it is larger than the limit of {most / 1e6:,.0f} MB")


def filled_lines(file: IO[bytes], most: int = MOST_JSON_BYTES) -> Iterator[tuple[int, bytes]]:
    """Yields each line that is not blank, with its number."""
    for number, line in enumerate(iter(lambda: file.readline(most + 1), b""), 1):
        if len(line) > most:
            raise _TooLargeError(
                0, f"line {number} is longer than the limit of {most / 1e6:,.0f} MB"
            )
        if not line.isspace():
            yield number, line


def decode(data: bytes, source: Path | str) -> str:
    """Decodes UTF-8, leaving line ends as they are so that offsets match the file."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise PyqaError(f"{source}: {not_utf8(line_of(error))}") from None


def line_of(error: UnicodeDecodeError) -> int:
    return 1 + error.object.count(b"\n", 0, error.start)


def not_utf8(line: int) -> str:
    return f"line {line} is not UTF-8 text; save it as UTF-8"
