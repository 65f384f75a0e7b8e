"""Parsing JSON and taking typed fields from it, with errors in the user's terms."""

import json
import re
from pathlib import Path
from types import NoneType
from typing import Any

from pyqa.errors import PyqaError
from pyqa.io.files import line_of, not_utf8, read_bytes
from pyqa.io.surrogates import whole_characters

_ID = re.compile(r'"q?id"\s*:\s*("[^"]{1,100}"|\d{1,30})')

JSON_KINDS = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "an integer",
    float: "a decimal number",
    bool: "true or false",
    NoneType: "null",
}


def read_json(path: Path) -> Any:
    return parse_json(read_bytes(path), path)


def parse_json(data: bytes, path: Path, first_line: int = 1) -> Any:
    """Parses JSON that begins on `first_line` of a file, and names the file in any error."""
    try:
        return load_json(data, first_line)
    except PyqaError as error:
        raise PyqaError(f"{path}: {error}") from None


def load_json(data: bytes, first_line: int = 1) -> Any:
    try:
        return json.loads(data)
    except UnicodeDecodeError as error:
        raise PyqaError(not_utf8(first_line - 1 + line_of(error))) from None
    except json.JSONDecodeError as error:
        raise PyqaError(_describe(error, first_line)) from None
    except (RecursionError, ValueError):
        raise PyqaError(
            f"the JSON from line {first_line} is nested too deeply or has a huge number"
        ) from None


def kind_of(value: object) -> str:
    return JSON_KINDS.get(type(value), type(value).__name__)


def field(record: Any, name: str, *kinds: type) -> Any:
    """Returns `record[name]`, checked against `kinds`. Include NoneType to make it optional."""
    if type(record) is not dict:
        raise PyqaError(f"expected an object with {name!r}, found {kind_of(record)}")
    value = record.get(name)
    if type(value) not in kinds:
        if int in kinds and type(value) is float and value.is_integer():
            return int(value)  # As pandas writes a column of integers that has gaps.
        if name not in record:
            raise PyqaError(f"{name!r} is missing")
        expected = " or ".join(JSON_KINDS[kind] for kind in kinds if kind is not NoneType)
        raise PyqaError(f"{name!r} must be {expected}, not {kind_of(value)}")
    if type(value) is str and not value.isascii():
        whole_characters(value, repr(name))
    return value


def _describe(error: json.JSONDecodeError, first_line: int) -> str:
    if not error.doc.strip():
        return "the file is empty"
    at = min(error.pos, len(error.doc.rstrip()))  # not on the line after a closing line end
    line, column = error.doc.count("\n", 0, at), at - error.doc.rfind("\n", 0, at)
    place = f"line {first_line + line}, column {column}"
    if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
        last = _ID.match(error.doc, max(error.doc.rfind('"id"'), error.doc.rfind('"qid"'), 0))
        return f"the JSON is cut off after {place}" + (
            f" (the last id is {last[1]})" if last else ""
        )
    if error.msg == "Extra data":
        return f"expected one JSON value, but more follows at {place}"
    return f"not valid JSON at {place} ({error.msg.removesuffix(' at')})"
