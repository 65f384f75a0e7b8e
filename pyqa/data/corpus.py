"""Texts as word numbers, and what a model needs to know about each distinct word."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from pyqa.data.vocabulary import Vocabulary
from pyqa.data.words import SHAPE_COUNT, Integers, shape_bits, split_questions, split_words

_PREFIX_LETTERS = 5


class Spans(NamedTuple):
    """Stretches of a corpus's words: where each begins, and how many words it has."""

    first: Integers
    length: Integers

    def take(self, numbers: Integers) -> "Spans":
        return Spans(self.first[numbers], self.length[numbers])


class Corpus:
    """Questions and passages, split into words and laid end to end."""

    def __init__(
        self, questions: Iterable[str], passages: Iterable[str], vocabulary: Vocabulary
    ) -> None:
        numbering: dict[str, int] = defaultdict(count().__next__)
        words: list[int] = []
        starts, ends = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        passage_lengths, question_lengths = [], []
        for passage in passages:
            split = split_words(passage)
            words += map(numbering.__getitem__, split.spellings)
            starts.append(split.starts)
            ends.append(split.ends)
            passage_lengths.append(len(split.spellings))
        for spellings in split_questions(questions):
            words += map(numbering.__getitem__, spellings)
            question_lengths.append(len(spellings))

        self.words = np.array(words, np.int64)
        lengths = np.array(passage_lengths + question_lengths, np.int64)
        firsts, split_at = lengths.cumsum() - lengths, len(passage_lengths)
        self.passages = Spans(firsts[:split_at], lengths[:split_at])
        self.questions = Spans(firsts[split_at:], lengths[split_at:])
        # Each passage word's character offsets in its own passage.
        self.starts, self.ends = np.concatenate(starts), np.concatenate(ends)

        # The rest has one entry per distinct word.
        spellings = list(numbering)
        self.table_rows, row_counts = vocabulary.rows(spellings)
        self.pieces = Spans(row_counts.cumsum() - row_counts, row_counts)
        bits = np.fromiter(map(shape_bits, spellings), np.uint8, len(spellings))
        self.shapes = np.unpackbits(bits[:, None], axis=1, count=SHAPE_COUNT, bitorder="little")
        folded = [spelling.casefold() for spelling in spellings]
        self.folded = _numbered(folded)
        self.prefixes = _numbered([spelling[:_PREFIX_LETTERS] for spelling in folded])


def _numbered(keys: list[str]) -> Integers:
    """One number per key, equal where the keys are."""
    numbers: dict[str, int] = {}
    return np.fromiter(map(numbers.setdefault, keys, count()), np.int64, len(keys))
