"""Opening users' files, with every failure turned into an error that names the file."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from pyqa.errors import PyqaError

GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def open_bytes(path: Path) -> Iterator[BufferedIOBase]:
    """The file's bytes, decompressed if it is gzipped."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PyqaError(f"{path}: the gzip file is cut off or damaged ({error})") from None
    except OSError as error:
        raise PyqaError(f"{path}: {error.strerror}") from None


def read_bytes(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read()


def decode(data: bytes, source: Path | str) -> str:
    """UTF-8 text with its line ends untouched, so that offsets count the file's characters."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(error, source) from None


def not_utf8(error: UnicodeDecodeError, source: Path | str, first_line: int = 1) -> PyqaError:
    line = first_line + error.object.count(b"\n", 0, error.start)
    return PyqaError(f"{source}: line {line} is not UTF-8 text; save it as UTF-8")
