"""Reads SQuAD's articles, MRQA's passages and flat rows from JSON or JSON Lines."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from typing import Any

from pyqa.datasets.formats.records import Item, Problem, Record, Version, named_fields
from pyqa.errors import PyqaError
from pyqa.io.files import filled_lines, not_utf8, read_rest
from pyqa.io.json_values import field, kind_of, load_json, parse_json


def json_records(file: BufferedReader, path: Path, is_lines: bool) -> Iterator[Item]:
    if b"\0" in file.peek(4)[:4]:  # The json module reads UTF-16, but not a line at a time.
        data = read_rest(file, path)
        try:
            value = load_json(data)
        except PyqaError:
            raise PyqaError(f"{path}: {not_utf8(1)}") from None
        yield from value_records(value, "")
        return
    if file.peek(3).startswith(BOM_UTF8):
        file.read(3)
    is_first = True
    for number, line in filled_lines(file):
        try:
            value = load_json(line, number)
        except PyqaError as error:
            if is_first and (not is_lines or line.strip() in (b"[", b"{", b"[{")):
                whole = parse_json(line + read_rest(file, path), path, number)
                yield from value_records(whole, "")
                return
            yield Problem(str(error), "a line is not valid JSON")
        else:
            holds_many = isinstance(value, list) or _is_wrapper(value)
            yield from value_records(value, "" if is_first and holds_many else f"line {number}")
        is_first = False


def value_records(value: Any, place: str) -> Iterator[Item]:
    if _is_wrapper(value):
        yield Version(str(value.get("version")).removeprefix("v") == "2.0")
        value = value["data"]
    if not isinstance(value, list):
        yield from _entry_records(value, place or "record 1")
        return
    for number, entry in enumerate(value, 1):
        name = "article" if isinstance(entry, dict) and "paragraphs" in entry else "record"
        yield from _entry_records(entry, f"{place}: {name} {number}".removeprefix(": "))


def _is_wrapper(value: Any) -> bool:
    """Whether the value is an object that holds its records under "data", as SQuAD's does."""
    has_data = isinstance(value, dict) and isinstance(value.get("data"), list)
    return has_data and not {"question", "qas"} & {str(name).lower() for name in value}


def _entry_records(entry: Any, place: str) -> Iterator[Item]:
    try:
        if not isinstance(entry, dict):
            raise PyqaError(f"expected an object with 'question', found {kind_of(entry)}")
        if "paragraphs" in entry:
            yield from _article_records(entry, place)
        elif "qas" in entry:
            yield from _passage_records(entry, place, str(entry.get("title") or ""))
        elif entry.keys() != {"header"}:  # MRQA's first line
            yield Record(place, named_fields(entry))
    except PyqaError as error:
        yield Problem.at(place, error)


def _article_records(article: dict[str, Any], place: str) -> Iterator[Item]:
    key = str(article.get("title") or "")
    for number, paragraph in enumerate(field(article, "paragraphs", list), 1):
        try:
            # Some exports repeat a passage as a new untitled article for each question.
            key = key or field(paragraph, "context", str)
            yield from _passage_records(paragraph, f"{place}: paragraph {number}", key)
        except PyqaError as error:
            yield Problem.at(f"{place}: paragraph {number}", error)


def _passage_records(passage: Any, place: str, article: str) -> Iterator[Record]:
    context = field(passage, "context", str)
    for number, question in enumerate(field(passage, "qas", list), 1):
        yield Record(place, question, (context, article or context, number))
