"""What a model needs to know about each distinct word."""

from itertools import count
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyqa.text.corpus import Spans
from pyqa.text.vocabulary import Vocabulary
from pyqa.text.words import SHAPE_COUNT, Integers, shape_bits

Array = TypeVar("Array")  # a NumPy array, or a tensor made from one

CHARACTER_CODES = 1024  # Rarer characters share codes, by their code points' remainders.
SPELT_LETTERS = 16

_PREFIX_LETTERS = 5
_FLAGS = (np.arange(2**SHAPE_COUNT)[:, None] >> np.arange(SHAPE_COUNT) & 1).astype(np.float32)


class DistinctWords(NamedTuple, Generic[Array]):
    """U words, each made of some rows of the word table."""

    table_rows: Array  # the words' rows, one word after another
    offsets: Array  # [U]: where each word's rows begin
    shapes: Array  # [U, SHAPE_COUNT]
    characters: Array | None  # [U, letters]: codes of a word's first characters, zero-padded


class Lexicon:
    def __init__(
        self, spellings: list[str], vocabulary: Vocabulary, has_characters: bool = False
    ) -> None:
        self.size, self.characters = len(spellings), None
        if has_characters:
            code_points = np.array(spellings, f"U{SPELT_LETTERS}").view(np.int32)
            self.characters = code_points.reshape(-1, SPELT_LETTERS) % CHARACTER_CODES
        self.table_rows, row_counts = vocabulary.rows(spellings)
        self.pieces = Spans.end_to_end(row_counts)
        self.shapes = np.frombuffer(bytes(map(shape_bits, spellings)), np.uint8)
        # Two words share their first key if they are equal but for case, and their second if
        # their first letters are.
        folded = list(map(str.casefold, spellings))
        self.keys = np.empty((self.size, 2), np.int32)
        self.keys[:, 0] = _numbered(folded)
        self.keys[:, 1] = _numbered([spelling[:_PREFIX_LETTERS] for spelling in folded])

    def describe(self, words: Integers | None = None) -> DistinctWords[NDArray]:
        """The inputs from which a network embeds those words, or by default all of them."""
        if words is None:
            shapes = _FLAGS.take(self.shapes, axis=0)
            return DistinctWords(self.table_rows, self.pieces.first, shapes, self.characters)
        pieces = self.pieces.take(words)
        return DistinctWords(
            self.table_rows[pieces.positions()],
            Spans.end_to_end(pieces.length).first,
            _FLAGS[self.shapes[words]],
            None if self.characters is None else self.characters[words],
        )


def _numbered(keys: list[str]) -> list[int]:
    """One number per key, equal where the keys are."""
    numbers: dict[str, int] = {}
    return list(map(numbers.setdefault, keys, count()))
