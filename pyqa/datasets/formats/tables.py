"""CSV and TSV, as spreadsheets save them."""

import importlib.util
import re
from collections import deque
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from pyqa.datasets.formats.cells import typed_cells
from pyqa.datasets.formats.records import Item, Problem, Record, find_fields
from pyqa.errors import PyqaError
from pyqa.io.files import not_utf8
from pyqa.io.limits import MOST_DOCUMENT_BYTES

_SEPARATORS = ",\t;|"
_LINES_ABOVE_HEADER, _LONGEST_HEADER = 100, 100_000
_NOT_TEXT = re.compile("[\udc80-\udcff]")

Line = tuple[int, str]


def _private_csv_parser() -> ModuleType:
    """Loads a second instance of the `csv` module's C parser, which accepts very long cells.

    The limit on a cell's size is kept per instance. Raising it in `csv` itself, even briefly,
    would raise it for every thread of the host program.
    """
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(MOST_DOCUMENT_BYTES)
    return parser


_CSV = _private_csv_parser()


def table_records(file: BufferedReader, path: Path) -> Iterator[Item]:
    lines = _lines(file, path)
    header, positions, dialect = _find_header(lines, path)
    for number, cells in _rows(lines, dialect, len(header)):
        try:
            if cells is None:
                raise PyqaError("a quoted cell is cut off, or has a quote that is not doubled")
            if cells == header or not any(map(str.strip, cells)):
                continue
            if any(map(str.strip, cells[len(header) :])):
                raise PyqaError(
                    "there are more cells than columns; quote text that has a separator"
                )
            if len(cells) <= max(positions.values()):
                raise PyqaError(
                    "the row has too few cells; it is cut off, or a line break is not quoted"
                )
            named = {field: cells[at] for field, at in positions.items()}
            yield Record(f"line {number}", typed_cells(named))
        except PyqaError as error:
            yield Problem.at(f"line {number}", error)


def _lines(file: BufferedReader, path: Path) -> Iterator[Line]:
    text = TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="")
    for number, line in enumerate(iter(lambda: text.readline(MOST_DOCUMENT_BYTES), ""), 1):
        if len(line) == MOST_DOCUMENT_BYTES:
            raise PyqaError(f"{path}: line {number} is longer than the limit of {len(line):,}")
        if not line.isascii() and _NOT_TEXT.search(line):
            raise PyqaError(f"{path}: {not_utf8(number)}")
        yield number, line


def _find_header(
    lines: Iterator[Line], path: Path
) -> tuple[list[str], dict[str, int], dict[str, Any]]:
    """Finds the first line that names a question and a context column, trying each separator.

    Returns its names, the positions of the known fields, and the dialect.
    """
    nearly = ""
    for number, line in islice(lines, _LINES_ABOVE_HEADER):
        for separator in _SEPARATORS:
            dialect = {
                "delimiter": separator,
                "skipinitialspace": line.count(f"{separator} ") == line.count(separator),
            }
            names = next(_CSV.reader([line[:_LONGEST_HEADER]], **dialect))
            try:
                positions = find_fields(names)
            except PyqaError as error:
                nearly = nearly or f"line {number}: {error}"
                continue
            if not (missing := {"question", "context"} - positions.keys()):
                return names, positions, dialect
            if len(missing) == 1 and len(names) > 1:
                nearly = nearly or f"line {number}: the header has no {missing.pop()!r} column"
    expected = "not JSON, Parquet, or a table whose header has 'question' and 'context' columns"
    raise PyqaError(f"{path}: {nearly or expected}")


def _rows(
    lines: Iterator[Line], dialect: dict[str, Any], width: int
) -> Iterator[tuple[int, list[str] | None]]:
    """Yields each row's first line number and its cells, or None if its quoting is broken."""
    returned: deque[Line] = deque()
    taken: list[Line] = []

    def take() -> Iterator[str]:
        while line := returned.popleft() if returned else next(lines, None):
            taken.append(line)
            yield line[1]

    while True:
        taken.clear()
        try:
            cells: list[str] | None = next(_CSV.reader(take(), strict=True, **dialect), [])
        except _CSV.Error:
            cells = None
        if not taken:
            return
        is_plain = dialect["delimiter"] == "\t" and _is_unquoted(taken, cells, width)
        if is_plain or cells is None:  # Reread the lines that a stray quote swallowed.
            returned.extendleft(reversed(taken[1:]))
        number, first = taken[0]
        yield number, first.rstrip("\r\n").split("\t") if is_plain else cells


def _is_unquoted(lines: list[Line], cells: list[str] | None, width: int) -> bool:
    """Whether TSV lines should be split at tabs alone. Many programs write TSV unquoted."""
    fit = [line.count("\t") == width - 1 for _, line in lines if line.strip()]
    if len(lines) > 1:
        return all(fit)
    is_cut_off = not lines[0][1].endswith(("\r", "\n")) and lines[0][1].count('"') % 2
    return all(fit) and (cells is None or len(cells) != width) and not is_cut_off
