"""Reads and writes predictions, as SQuAD's JSON object or as JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

from pyqa.errors import PyqaError
from pyqa.io.files import filled_lines, read_bytes
from pyqa.io.json_values import JSON_KINDS, field, load_json, parse_json
from pyqa.reader.answer import Answer


def format_predictions(
    answers: Iterable[tuple[str, Answer | None]], path: Path | None
) -> Iterator[str]:
    """Yields the text of a predictions file in pieces, in the format of the path's suffix.

    With no path, the output is for a terminal, and is escaped to ASCII.
    """
    encode = json.JSONEncoder(ensure_ascii=path is None).encode
    if path and path.suffix.lower() in (".jsonl", ".ndjson"):
        yield from (encode(_row(id_, answer)) + "\n" for id_, answer in answers)
        return
    for number, (id_, answer) in enumerate(answers):
        yield f"{',' if number else '{'}\n  {encode(id_)}: {encode(answer.text if answer else '')}"
    yield "\n}\n"


def read_predictions(path: Path) -> dict[str, str]:
    """Reads answer texts by id, from either format, plain or gzipped."""
    lines = list(filled_lines(BytesIO(data := read_bytes(path))))
    if _are_rows(lines):
        return _parse_rows(lines, path)
    predictions = parse_json(data, path)
    expected = 'predictions look like {"id": "answer text", ...}'
    if type(predictions) is not dict:
        raise PyqaError(f"{path}: found {JSON_KINDS[type(predictions)]}, but {expected}")
    for id_, text in predictions.items():
        if type(text) is not str:
            raise PyqaError(f"{path}: {id_!r} is {JSON_KINDS[type(text)]}, but {expected}")
    return predictions


def _are_rows(lines: list[tuple[int, bytes]]) -> bool:
    with suppress(IndexError, PyqaError):
        return type(first := load_json(lines[0][1])) is dict and (len(lines) > 1 or "id" in first)
    return False


def _row(id_: str, answer: Answer | None) -> dict[str, Any]:
    if answer is None:
        return {"id": id_, "text": "", "start": None, "end": None, "score": None}
    return {
        "id": id_,
        "text": answer.text,
        "start": answer.start,
        "end": answer.end,
        "score": answer.score,
    }


def _parse_rows(lines: Iterable[tuple[int, bytes]], path: Path) -> dict[str, str]:
    predictions: dict[str, str] = {}
    for number, line in lines:
        row = parse_json(line, path, first_line=number)
        try:
            id_ = str(field(row, "id", str, int))
            if id_ in predictions:
                raise PyqaError(f"an earlier line has the same id, {id_!r}")
            predictions[id_] = field(row, "text", str)
        except PyqaError as error:
            raise PyqaError(f"{path}: line {number}: {error}") from None
    return predictions
