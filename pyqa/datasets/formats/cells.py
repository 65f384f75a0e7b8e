"""Converts a table's text cells to the values that a JSON record would hold."""

import ast
import re
from contextlib import suppress
from typing import Any

from pyqa.datasets.labels import GAPS
from pyqa.datasets.placing import find_whole
from pyqa.errors import PyqaError
from pyqa.io.json_values import load_json

_TRUTH = {
    "true": True,
    "yes": True,
    "1": True,
    "false": False,
    "no": False,
    "0": False,
    "1.0": True,
    "0.0": False,
}
_NUMPY_ARRAY = re.compile(r"array\((?=\[)|(?<=\]),\s*dtype=\w+\)|(?<=\d\])\)")
_UNJOINED = re.compile(r"(?<=')\s+(?=')|(?<=\d)\s+(?=[\d\s]+\])")  # as NumPy prints a list
_LONGEST_STRUCTURE = 100_000


def typed_cells(cells: dict[str, str]) -> dict[str, Any]:
    fields: dict[str, Any] = {name: cell for name, cell in cells.items() if cell.strip()}
    if "context" in cells:
        fields["context"] = cells["context"]
    if "id" in fields:
        fields["id"] = fields["id"].strip()
    answer, context = fields.get("answers", "").strip(), cells.get("context", "")
    # "NA" means a missing value, unless it is a word of the passage.
    if answer.lower() in GAPS and not (answer.isalnum() and find_whole(context, answer) >= 0):
        fields.pop("answers", None)
    elif answer not in context:
        is_whole_number = re.fullmatch(r"-?\d+\.0", answer)  # as pandas writes a column with gaps
        fields["answers"] = answer[:-2] if is_whole_number else _structure(fields["answers"])
    if "answer_start" in fields:
        fields["answer_start"] = _structure(fields["answer_start"].strip())
    if (flag := fields.pop("is_impossible", "").strip().lower()) not in GAPS:
        fields["is_impossible"] = _TRUTH.get(flag, flag)
    return fields


def _structure(cell: str) -> Any:
    """Parses a list or object written as JSON or Python in a cell, or else returns the text."""
    if cell.lstrip().startswith(("[", "{")) and len(cell) < _LONGEST_STRUCTURE:
        with suppress(PyqaError):
            return load_json(cell.encode())
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(_NUMPY_ARRAY.sub("", _UNJOINED.sub(", ", cell.strip())))
    return cell
