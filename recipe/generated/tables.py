"""Small tables, with look-ups of a cell by its row and column and of a row by a cell."""

from random import Random
from typing import NamedTuple

from .draft import NO_ANSWER, Draft, capital
from .values import Values, load, split

GAPS = {"markdown": " | ", "pipes": " | ", "tab": "\t", "comma": ",", "semi": ";", "spaces": "  "}


class Column(NamedTuple):
    """A column's headers (the first reads as a noun), value pattern and questions."""

    headers: list[str]
    pattern: str
    lookups: list[str]
    reversals: list[str]


def read_column(line: str) -> Column:
    """Parses a column's line of `tables.toml`."""
    headers, pattern, lookups, *reversals = split(line, "|")
    return Column(split(headers), pattern, split(lookups), reversals)


def write_grid(draft: Draft, grid: list[list[str]]) -> list[list[range]]:
    """Writes rows of cells in one layout and returns the place of each cell."""
    rng = draft.rng
    layout = rng.choice([*GAPS, "markdown"])
    gap = GAPS[layout] + (" " if layout in ("comma", "semi") and rng.random() < 0.3 else "")
    padded = layout == "spaces" or (layout == "markdown" and rng.random() < 0.4)
    widths = [max(map(len, column)) * padded for column in zip(*grid, strict=True)]
    spans: list[list[range]] = []
    for row in grid:
        spans.append([])
        draft.add("| " if layout == "markdown" else "")
        for at, (cell, width) in enumerate(zip(row, widths, strict=True), start=1):
            quote = '"' if layout == "comma" and "," in cell else ""
            draft.add(quote)
            spans[-1].append(draft.add(cell))
            padding = quote + " " * (width - len(cell))
            if at < len(row):
                draft.add(padding + gap)
            else:
                draft.add(padding + " |\n" if layout == "markdown" else quote + "\n")
        if layout == "markdown" and len(spans) == 1:
            draft.add("|" + "|".join("-" * max(3, width + 2) for width in widths) + "|\n")
    return spans


def make_table(rng: Random) -> Draft:
    """A table with some of its subject's columns, and about ten questions."""
    data, draft, values = load("tables"), Draft(rng), Values(rng)
    head, *lines = rng.choice(data["subjects"]).splitlines()
    titles, key_headers, key_pattern = split(head, "|")
    columns = [read_column(line) for line in rng.sample(lines, len(lines))]
    shown = min(rng.choice([1, 2, 2, 3, 3, 3, 4, 4]), len(columns))
    keys = list(dict.fromkeys(values.fresh(key_pattern) for _ in range(rng.randint(5, 10))))
    height = len(keys) - (2 if len(keys) > 4 else 1)
    cells = [[values.fresh(column.pattern) for column in columns] for _ in keys]
    key_header = values.draw(key_headers)
    headers = [rng.choice(column.headers) for column in columns]
    case = rng.choice([str, str, str, str, str.upper, str.lower])
    grid = [[case(header) for header in [key_header, *headers[:shown]]]]
    key_case = rng.choice([str, capital, capital]) if "lower" not in key_pattern else str
    grid += [[key_case(keys[row]), *cells[row][:shown]] for row in range(height)]

    if rng.random() < 0.5 or "quarter" in titles:
        draft.add(rng.choice(["", "", "## "]) + values.draw(titles) + rng.choice(["\n", "\n\n"]))
    spans = write_grid(draft, grid)[1:]
    if rng.random() < 0.25:
        draft.add("\n" + values.draw(rng.choice(data["notes"])))
    draft.text = draft.text.rstrip()

    for _ in range(11):
        row, at, absent = rng.randrange(height), rng.randrange(shown), rng.random() < 0.25
        if absent and shown < len(columns) and rng.random() < 0.5:
            at = rng.randrange(shown, len(columns))
        elif absent:
            row = rng.randrange(height, len(keys))
        column, value = columns[at], cells[row][at]
        name = column.headers[0]
        name = name if name[1].isupper() or name[1].isdigit() else name.lower()
        unique = sum(other[at] == value for other in cells) == 1
        if unique and at < shown and rng.random() < 0.25:
            if column.reversals and rng.random() < 0.7:
                question = rng.choice(column.reversals).format(value)
            else:
                template = rng.choice(data["reversals"])
                question = template.format(key=key_header.lower(), column=name, value=value)
            draft.ask(question, NO_ANSWER if absent else spans[row][0])
            continue
        if rng.random() < 0.55:
            question = rng.choice(column.lookups).format(keys[row])
        else:
            question = rng.choice(data["lookups"]).format(column=name, row=keys[row])
        draft.ask(question, NO_ANSWER if absent else spans[row][at + 1])
    return draft
