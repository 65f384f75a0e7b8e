"""Reads rows that are already Python objects, as in a `datasets.Dataset` or a DataFrame."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pyqa.datasets.examples import Example
from pyqa.datasets.formats.json_files import value_records
from pyqa.datasets.formats.records import Item, Record
from pyqa.errors import PyqaError

_DEEPEST = 8  # the nesting depth of an answer's offset in a SQuAD article


def object_records(rows: Iterable[Any]) -> Iterator[Item]:
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise PyqaError(
            f"data is a path or an iterable of rows, not {type(rows).__name__};"
            " from a dict of splits, choose one"
        )
    if hasattr(rows, "itertuples"):  # A DataFrame iterates over its columns' names.
        rows = rows.to_dict("records")  # type: ignore[attr-defined]
    for number, row in enumerate(rows, 1):
        if isinstance(row, Example):
            yield Record(f"row {number}", row)
        else:
            yield from value_records(_plain(row, _DEEPEST), f"row {number}")


def _plain(value: Any, depth: int) -> Any:
    """Converts a value to JSON's types. NumPy values become Python's, and NaN becomes None."""
    if type(value) in (str, int) or not depth:
        return value
    if isinstance(value, Mapping):
        return {name: _plain(part, depth - 1) for name, part in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(part, depth - 1) for part in value]
    return None if isinstance(value, float) and math.isnan(value) else value
