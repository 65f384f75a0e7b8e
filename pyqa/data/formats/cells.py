"""A table's cells as the values that JSON would hold."""

import ast
import re
from contextlib import suppress
from typing import Any

from pyqa.data.json_values import load_json
from pyqa.errors import PyqaError

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_BLANK = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,3}(?:[,.'’\s]\d{3}){1,3}|[+-]?\d{1,12})(?:[.,]0+)?")
_NUMPY_ARRAY = re.compile(r"array\((?=\[)|(?<=\]),\s*dtype=\w+\)|(?<=\d\])\)")
_LONGEST_STRUCTURE = 100_000


def typed_cells(cells: dict[str, str]) -> dict[str, Any]:
    fields: dict[str, Any] = {name: cell for name, cell in cells.items() if cell.strip()}
    if "context" in cells:
        fields["context"] = cells["context"]
    if "id" in fields:
        fields["id"] = fields["id"].strip()
    if "answers" in fields and fields["answers"].strip() not in cells.get("context", ""):
        fields["answers"] = _structure(fields["answers"])
    if (start := fields.pop("answer_start", "").strip()).lower() not in _BLANK:
        number = _WHOLE_NUMBER.fullmatch(start)
        fields["answer_start"] = (
            int(re.sub(r"[^\d-]", "", number[1])) if number else _structure(start)
        )
    if (flag := fields.pop("is_impossible", "").strip().lower()) not in _BLANK:
        fields["is_impossible"] = _TRUTH.get(flag, flag)
    return fields


def _structure(cell: str) -> Any:
    """The list or object that a labelling tool, pandas or datasets wrote in a cell, or its text."""
    if cell.lstrip().startswith(("[", "{")) and len(cell) < _LONGEST_STRUCTURE:
        with suppress(PyqaError):
            return load_json(cell.encode())
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(_NUMPY_ARRAY.sub("", cell.strip()))
    return cell
