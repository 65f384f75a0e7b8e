"""What a model needs to know about each distinct word."""

from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyqa.nn.tensors import on
from pyqa.text.corpus import Spans
from pyqa.text.vocabulary import Vocabulary
from pyqa.text.words import SHAPE_COUNT, Integers, shape_bits

CHARACTER_CODES = 1024  # Rarer characters share codes, by their code points' remainders.
SPELT_LETTERS = 16

_PREFIX_LETTERS = 5
_FLAGS = (np.arange(2**SHAPE_COUNT)[:, None] >> np.arange(SHAPE_COUNT) & 1).astype(np.float32)


class DistinctWords(NamedTuple):
    """U words, each made of some rows of the word table."""

    table_rows: Tensor  # the words' rows, one word after another
    offsets: Tensor  # [U]: where each word's rows begin
    weights: Tensor  # [U, 1]: one over the root of the word's number of rows
    shapes: Tensor  # [U, SHAPE_COUNT]
    characters: Tensor  # [U, letters]: the codes of its first ones, and then zeros


class Lexicon:
    def __init__(self, spellings: list[str], vocabulary: Vocabulary, spelt: bool = False) -> None:
        self.size = len(spellings)
        self.characters = np.empty((self.size, 0), np.int32)
        if spelt:
            code_points = np.array(spellings, f"U{SPELT_LETTERS}").view(np.int32)
            self.characters = code_points.reshape(-1, SPELT_LETTERS) % CHARACTER_CODES
        self.table_rows, row_counts = vocabulary.rows(spellings)
        self.pieces = Spans.end_to_end(row_counts)
        self.shapes = np.fromiter(map(shape_bits, spellings), np.uint8, self.size)
        # Equal keys mean equal words, ignoring case, and then equal first letters.
        folded = list(map(str.casefold, spellings))
        prefixes = [spelling[:_PREFIX_LETTERS] for spelling in folded]
        self.keys = np.array([_numbered(folded), _numbered(prefixes)], np.int32)

    def describe(self, words: Integers | slice, device: torch.device) -> DistinctWords:
        pieces = self.pieces.take(words)
        arrays = (
            self.table_rows[pieces.positions()],
            pieces.length.cumsum() - pieces.length,
            np.maximum(pieces.length, 1)[:, None].astype(np.float32) ** -0.5,
            _FLAGS[self.shapes[words]],
            self.characters[words],
        )
        return DistinctWords(*(on(device, array) for array in arrays))


def _numbered(keys: list[str]) -> list[int]:
    """One number per key, equal where the keys are."""
    numbers: dict[str, int] = {}
    return list(map(numbers.setdefault, keys, count()))
