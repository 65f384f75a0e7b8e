"""Reads word vectors from GloVe, word2vec and fastText text files.

Lines stay bytes until they are split, because words may hold Unicode's other spaces and line ends.
"""

import codecs
import logging
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from pathlib import Path

import numpy as np

from pyqa.errors import PyqaError
from pyqa.io.files import open_bytes

log = logging.getLogger("pyqa")

LINES_PER_BLOCK = 512

Line = tuple[int, bytes]  # Its number in the file, and its content.


def read_vectors(path: Path | str) -> tuple[list[str], np.ndarray]:
    """Returns the distinct words, in file order, and their float32 vectors [words, width]."""
    path = Path(path)
    with open_bytes(path) as file:
        try:
            words, vectors, promised = _parse(_filled_lines(file))
        except PyqaError as error:
            raise PyqaError(f"{path}: {error}") from None
    # Not an error: `head` is the usual way to keep only the frequent words.
    if promised is not None and promised != len(words):
        log.warning("%s: the header counts %d words, but %d follow", path, promised, len(words))
    first_rows: dict[str, int] = {}
    for row, word in enumerate(words):
        first_rows.setdefault(word, row)
    if repeats := len(words) - len(first_rows):
        log.warning("%s: skipped %d repeat(s) of earlier words", path, repeats)
        vectors = vectors[list(first_rows.values())]
    return list(first_rows), vectors


def _filled_lines(file: Iterable[bytes]) -> Iterator[Line]:
    # Iterating splits only at \n, and a lone \r ends a line too.
    lines = chain.from_iterable(chunk.rstrip().split(b"\r") for chunk in file)
    for number, line in enumerate(lines, 1):
        if content := (line.removeprefix(codecs.BOM_UTF8) if number == 1 else line).strip():
            yield number, content


def _parse(lines: Iterator[Line]) -> tuple[list[str], np.ndarray, int | None]:
    """Returns the words, their vectors, and the header's word count if there is a header."""
    first = next(lines, None)
    if first is None:
        raise PyqaError("the file is empty")
    fields = first[1].split()
    if len(fields) == 2 and all(field.isdigit() and len(field) < 10 for field in fields):
        promised, width = map(int, fields)
    else:
        promised, width = None, _count_numbers(fields)
        lines = chain([first], lines)
    if not width:
        _require_text(first)
        raise PyqaError(f"line {first[0]}: expected a word, then numbers, with spaces between")

    words: list[str] = []
    values = bytearray()  # Grows in place, where joining the blocks would double the memory.
    while block := list(islice(lines, LINES_PER_BLOCK)):
        block_words, vectors = _parse_plain_block(block, width) or _parse_each_line(block, width)
        finite = np.isfinite(vectors).all(axis=1)
        if not finite.all():
            raise PyqaError(f"line {block[finite.argmin()][0]}: a value is NaN or infinite")
        words += block_words
        values += vectors.tobytes()
    if not words:
        raise PyqaError("no vectors follow the header")
    return words, np.frombuffer(values, np.float32).reshape(-1, width), promised


def _parse_plain_block(block: list[Line], width: int) -> tuple[list[str], np.ndarray] | None:
    """Parses a block quickly, or returns None unless each line is one word and `width` numbers."""
    with suppress(ValueError):
        words, numbers = zip(*(line.split(None, 1) for _, line in block), strict=True)
        vectors = np.loadtxt(numbers, np.float32, comments=None, ndmin=2)
        if vectors.shape == (len(block), width):
            return [word.decode() for word in words], vectors
    return None


def _parse_each_line(block: list[Line], width: int) -> tuple[list[str], np.ndarray]:
    words, rows = zip(*(_parse_line(line, width) for line in block), strict=True)
    with np.errstate(over="ignore"):  # The caller reports infinities with their line.
        return list(words), np.array(rows, np.float32)


def _parse_line(line: Line, width: int) -> tuple[str, list[float]]:
    _require_text(line)
    number, content = line
    word, *fields = content.rsplit(None, width)
    if len(fields) != width or _count_numbers(word.split()):
        found = len(content.split()) - 1
        raise PyqaError(f"line {number}: expected {width} numbers after the word, found {found}")
    try:
        return word.decode(), [float(field) for field in fields]
    except ValueError:
        culprit = next(field for field in fields if not _is_number(field)).decode()
        raise PyqaError(f"line {number}: {reprlib.repr(culprit)} is not a number") from None


def _require_text(line: Line) -> None:
    number, content = line
    with suppress(UnicodeDecodeError):
        if "\0" not in content.decode():
            return
    raise PyqaError(
        f"line {number} is not UTF-8 text; binary vectors (.bin) must be exported as text first"
    )


def _count_numbers(fields: list[bytes]) -> int:
    """Counts the numbers that end a line. The first field is always a word, even "42"."""
    return sum(1 for _ in takewhile(_is_number, reversed(fields[1:])))


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
