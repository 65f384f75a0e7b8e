"""Texts as word numbers, laid end to end."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from pyqa.text.words import Integers, blocks_of, split_questions, split_words


class Spans(NamedTuple):
    """Stretches of a sequence: where each begins, and how long it is."""

    first: Integers
    length: Integers

    @staticmethod
    def end_to_end(lengths: Integers) -> "Spans":
        return Spans(lengths.cumsum() - lengths, lengths)

    def take(self, numbers: Integers | slice) -> "Spans":
        return Spans(self.first[numbers], self.length[numbers])

    def positions(self) -> Integers:
        """Every position of each stretch, one stretch after another."""
        shifts = (self.first + self.length - self.length.cumsum()).repeat(self.length)
        return shifts + np.arange(len(shifts))

    def padded(self, cuts: "Spans | None" = None) -> Integers:
        """Returns a row of positions for each stretch, padded by repeating its last. A row skips
        the positions in its entry of `cuts`, which its length does not count."""
        steps = np.minimum(np.arange(self.length.max()), self.length[:, None] - 1)
        positions = self.first[:, None] + steps
        if cuts is not None:
            positions += (positions >= cuts.first[:, None]) * cuts.length[:, None]
        return positions


class Corpus:
    """Passages and questions split into words. `words` holds them all, passages first, as indices
    into the distinct `spellings`."""

    def __init__(self, questions: Sequence[str], passages: Sequence[str]) -> None:
        numbering: dict[str, int] = defaultdict(count().__next__)
        words: list[int] = []
        starts, ends, gaps, lengths = [], [], [], []
        for passage in passages:
            before = len(words)
            for offset, block in blocks_of(passage):
                split = split_words(block)
                words += map(numbering.__getitem__, split.spellings)
                starts.append(split.starts + offset if offset else split.starts)
                ends.append(split.ends + offset if offset else split.ends)
                gaps.append(split.gaps)
            lengths.append(len(words) - before)
        for spellings in split_questions(questions):
            words += map(numbering.__getitem__, spellings)
            lengths.append(len(spellings))

        self.question_texts, self.passage_texts = questions, passages
        self.spellings = list(numbering)
        self.words = np.array(words, np.int64)
        texts = Spans.end_to_end(np.array(lengths, np.int64))
        self.passages = texts.take(slice(len(passages)))
        self.questions = texts.take(slice(len(passages), None))
        # Each passage word's character offsets in its own passage.
        none = [self.words[:0]]
        self.starts, self.ends = np.concatenate(starts or none), np.concatenate(ends or none)
        self.gaps = b"".join(gaps)  # the `Gap` before each passage word
