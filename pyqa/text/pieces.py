"""Rows of words as the sequences of word pieces that a transformer reads."""

from typing import Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqa.text.corpus import Spans
from pyqa.text.lexicon import Array, Lexicon
from pyqa.text.words import SENTENCE_END_FLAG, Gap, Integers

MOST_PIECES_PER_WORD = 8


class PieceFormat(NamedTuple):
    opening: int  # the pieces that begin and end each sequence
    closing: int
    longest: int  # the most pieces in a sequence, counting those two
    cell_end: int  # the pieces that stand for a wide gap and for a line break
    line_end: int


class Pieces(NamedTuple, Generic[Array]):
    """S sequences that hold R rows of T words. A row too long for one sequence takes several."""

    numbers: Array  # [S, L]
    positions: Array  # [S, L]: of each piece in its sequence
    lengths: Array  # [S]
    places: Array  # each word's pieces, one word after another, as positions in `numbers`
    offsets: Array  # [R, T]: where each word's places begin


def make_pieces(
    lexicon: Lexicon,
    words: Integers,
    lengths: Integers,
    form: PieceFormat,
    gaps: Integers | None = None,
) -> Pieces[NDArray]:
    """Turns rows of words into sequences of word pieces. Given the `gaps` after the words, it adds
    a separator piece after each line or table cell that does not end a sentence."""
    first, counts = lexicon.pieces.take(words)
    counts = np.minimum(counts, MOST_PIECES_PER_WORD)
    counts *= np.arange(words.shape[1]) < lengths[:, None]
    is_marked = np.zeros(words.shape, np.bool)
    if gaps is not None:
        is_marked = (gaps == Gap.WIDE) | (gaps >= Gap.LINE)
        is_marked &= lexicon.shapes[words] >> SENTENCE_END_FLAG == 0
        is_marked &= np.arange(words.shape[1]) < lengths[:, None] - 1
    taken = counts + is_marked
    totals = taken.sum(1)

    parts = np.maximum(1, -(-totals // (form.longest - 2)))
    part_of_row = Spans(np.zeros_like(parts), parts).positions()
    sizes = (totals.repeat(parts) + part_of_row) // parts.repeat(parts)
    numbers = np.full((len(sizes), sizes.max() + 2), form.closing)
    numbers[:, 0] = form.opening
    places = Spans(np.arange(len(sizes)) * numbers.shape[1] + 1, sizes).positions()
    if gaps is not None:
        marks = taken.cumsum()[is_marked.ravel()] - 1
        is_cell = gaps[is_marked] == Gap.WIDE
        numbers.ravel()[places[marks]] = np.where(is_cell, form.cell_end, form.line_end)
        places = np.delete(places, marks)
    numbers.ravel()[places] = lexicon.table_rows[Spans(first.ravel(), counts.ravel()).positions()]
    offsets = Spans.end_to_end(counts.ravel()).first.reshape(words.shape)
    positions = np.arange(numbers.shape[1])[None].repeat(len(numbers), 0)
    return Pieces(numbers, positions, sizes + 2, places, offsets)
