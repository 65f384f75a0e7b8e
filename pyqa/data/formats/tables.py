"""CSV and TSV, as spreadsheets save them."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any

from pyqa.data.files import not_utf8
from pyqa.data.formats.cells import typed_cells
from pyqa.data.formats.records import Item, Problem, Record, find_fields
from pyqa.data.limits import MOST_DOCUMENT_BYTES
from pyqa.errors import PyqaError

_SEPARATORS = ",\t;|"
_LINES_ABOVE_HEADER, _LONGEST_HEADER = 100, 100_000
_NOT_TEXT = re.compile("[\udc80-\udcff]")

Line = tuple[int, str]


def table_records(file: BufferedReader, path: Path) -> Iterator[Item]:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_DOCUMENT_BYTES))
    lines = _lines(file, path)
    header, positions, dialect = _find_header(lines, path)
    for number, cells, is_whole in _rows(lines, dialect, len(header)):
        try:
            if isinstance(cells, csv.Error):
                raise PyqaError("a quoted cell is cut off, or has a quote that is not doubled")
            if cells == header or not any(map(str.strip, cells)):
                continue
            if any(map(str.strip, cells[len(header) :])):
                raise PyqaError(
                    "there are more cells than columns; quote text that has a separator"
                )
            if len(cells) < len(header) and not is_whole:
                raise PyqaError("the file is cut off in this row")
            named = {field: cells[at] for field, at in positions.items() if at < len(cells)}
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
    """The first line that, with some separator, names a question and a context column."""
    nearly = ""
    for number, line in islice(lines, _LINES_ABOVE_HEADER):
        for separator in _SEPARATORS:
            dialect = {"delimiter": separator, "skipinitialspace": f"{separator} " in line}
            names = next(csv.reader([line[:_LONGEST_HEADER]], **dialect))  # type: ignore[arg-type]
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
) -> Iterator[tuple[int, list[str] | csv.Error, bool]]:
    """Each row's first line, its cells, and whether a line end closes it."""
    returned: deque[Line] = deque()
    taken: list[Line] = []
    exhausted = False

    def take() -> Iterator[str]:
        nonlocal exhausted
        while line := returned.popleft() if returned else next(lines, None):
            taken.append(line)
            yield line[1]
        exhausted = True

    reader = csv.reader(take(), strict=True, **dialect)
    while not exhausted:
        taken.clear()
        try:
            cells: list[str] | csv.Error = next(reader, [])
        except csv.Error as error:
            cells = error
        if not taken:
            return
        number, first = taken[0]
        # Many programs write TSV with no quoting, so that a quote is only a quote.
        is_misread = isinstance(cells, csv.Error) or len(cells) != width
        may_be_plain = is_misread and dialect["delimiter"] == "\t" and not exhausted
        if may_be_plain and len(plain := first.rstrip("\r\n").split("\t")) == width:
            returned.extendleft(reversed(taken[1:]))
            cells = plain
        yield number, cells, taken[-1][1].endswith(("\r", "\n"))
