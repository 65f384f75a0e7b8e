"""Opening users' files, with every failure turned into an error that names the file."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from pyqa.errors import PyqaError

GZIP_MAGIC = b"\x1f\x8b"

JSON_KINDS = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "an integer",
    float: "a decimal number",
    bool: "true or false",
    type(None): "null",
}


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
        raise _not_utf8(error, source) from None


def parse_json(data: bytes, source: Path | str) -> Any:
    try:
        return json.loads(data)
    except UnicodeDecodeError as error:
        raise _not_utf8(error, source) from None
    except json.JSONDecodeError as error:
        raise PyqaError(f"{source}: {_describe_bad_json(error)}") from None
    except (RecursionError, ValueError):
        raise PyqaError(f"{source}: the JSON is nested too deeply or has a huge number") from None


def _describe_bad_json(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "the file is empty"
    place = f"line {error.lineno}, column {error.colno}"
    if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
        return f"the JSON is cut off after {place}"
    if error.msg == "Extra data":
        return f"expected one JSON value, but more follows at {place}"
    return f"not valid JSON at {place} ({error.msg.removesuffix(' at')})"


def _not_utf8(error: UnicodeDecodeError, source: Path | str) -> PyqaError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return PyqaError(f"{source}: line {line} is not UTF-8 text; save the file as UTF-8")
