"""Where each word stands in its text: at the end of a line, say, or in a table's third column."""

from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from pyqa.text.corpus import Corpus
from pyqa.text.words import GAP_COUNT, Gap

_LAST_GAP = bytes([Gap.PARAGRAPH])
_COLUMNS = 7  # Later ones count as the last.
# A line this long, and this close to its paragraph's longest, may have been wrapped.
_SHORTEST_FULL_LINE, _RAGGED_EDGE = 35, 15
_BAR, _COMMA, _STOP = 1, 2, 3
_MARKS = {"|": _BAR, ",": _COMMA, ";": _COMMA, ".": _STOP, "?": _STOP, "!": _STOP}

# A word's layout is one code for the gap before it, the gap after it, and its column.
_SIZES = GAP_COUNT, GAP_COUNT, _COLUMNS
_PARTS = np.indices(_SIZES).reshape(3, -1)
GAP_AFTER = _PARTS[1]
# By code: each part in one-hot form, without its usual value of 0.
LAYOUT_FLAGS = np.hstack(
    [np.eye(size, dtype=np.float32)[part, 1:] for size, part in zip(_SIZES, _PARTS, strict=True)]
)
LAYOUT_COUNT = LAYOUT_FLAGS.shape[1]


def layout_codes(corpus: Corpus) -> NDArray[np.uint8]:
    """Returns a code for each passage word, of the gaps before and after it and its column."""
    gaps = np.frombuffer(bytearray(corpus.gaps) + _LAST_GAP, np.uint8)
    gaps[corpus.passages.first] = Gap.PARAGRAPH
    before, after = gaps[:-1], gaps[1:]
    of_spellings = np.frombuffer(bytes(map(_MARKS.get, corpus.spellings, repeat(0))), np.uint8)
    marks = np.zeros(len(gaps), np.uint8)
    marks[1:] = of_spellings[corpus.words[: len(before)]]
    previous, own = marks[:-1], marks[1:]
    before[(before == Gap.WIDE) & (previous == _STOP)] = Gap.SPACE

    starts_line = before >= Gap.LINE
    starts_cell = (
        (before == Gap.WIDE) | (previous == _BAR) | ((previous == _COMMA) & (before == Gap.NONE))
    )
    cells = (starts_cell & (own != _BAR)).cumsum(dtype=np.int32)
    columns = cells - np.maximum.accumulate(cells * starts_line)

    if (before == Gap.LINE).any():
        firsts, lasts = np.flatnonzero(starts_line), np.flatnonzero(after >= Gap.LINE)
        widths, is_first = corpus.ends[lasts] - corpus.starts[firsts], before[firsts] > Gap.LINE
        longest = np.maximum.reduceat(widths, np.flatnonzero(is_first))[is_first.cumsum() - 1]
        is_full = widths >= np.maximum(_SHORTEST_FULL_LINE, longest - _RAGGED_EDGE)
        after[lasts[is_full & (columns[lasts] == 0) & (after[lasts] == Gap.LINE)]] = Gap.WRAP
    return (before * GAP_COUNT + after) * _COLUMNS + np.minimum(columns, _COLUMNS - 1).astype(
        np.uint8
    )
