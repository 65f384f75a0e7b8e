"""Turning the spans of a question's windows into its answers."""

import heapq
import math
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from pyqa.data.words import Integers
from pyqa.inference.answer import Answer
from pyqa.inference.search import SPANS_PER_WINDOW, Search

# Batches round scores differently, and that must not choose between equally good places.
_CLEARLY_BETTER = 1.0001
# In a row of dots, every span has one wording. A usual window has fewer spans than this.
_FEWEST_TO_TRY = 10_000
_SIGN = regex.compile(r"(?<![^\s(\[=:]).\p{Currency_Symbol}?\d")
_ARTICLES = {"a", "an", "the", "A", "An", "The"}

# By wording: [pooled score, best score, start, end, document]. Lists are quick.
_Texts = dict[str, list]


class _Reading(NamedTuple):
    document: int
    total_log_odds: float
    found: int  # how many of the spans exist
    starts: list[int]
    ends: list[int]
    scores: list[float]


class Ranking(NamedTuple):
    """One question's spans. An answer is taken to lie in at most one window, so the spans of all
    its windows and documents share one normaliser with "no answer", whose odds are 1."""

    documents: Sequence[str]
    search: Search
    numbers: range  # of its readings in the search
    readings: list[_Reading]
    log_normaliser: float

    def has_answer(self) -> bool:
        """Some one window must expect an answer: many windows' small doubts are not evidence."""
        return any(reading.total_log_odds > 0 for reading in self.readings)

    def no_answer_score(self) -> float:
        return math.exp(-self.log_normaliser)

    def word_logits(self) -> NDArray[np.float32]:
        return self.search.word_logits(self.numbers)

    def verdict(self, top_k: int, always_answer: bool, min_score: float) -> list[Answer]:
        return self.answers(top_k, min_score) if always_answer or self.has_answer() else []

    def answers(self, top_k: int, min_score: float = 0.0) -> list[Answer]:
        """The best distinct texts. Only each window's first spans pool their probability, so
        that no score depends on `top_k`."""
        texts: _Texts = {}
        for reading in self.readings:
            self._pool(texts, reading)
        if top_k > 1:
            pooled = set(texts)
            scores = heapq.nlargest(top_k, (entry[0] for entry in texts.values()))
            floor = max(min_score, scores[-1] if len(scores) == top_k else 0)
            for number, reading in zip(self.numbers, self.readings, strict=True):
                if reading.found == SPANS_PER_WINDOW and reading.scores[-1] >= floor:
                    self._add_further(texts, pooled, number, reading.document, top_k)
        return [
            Answer(self.documents[number][start:end], start, end, min(score, 1.0), number)
            for score, _, start, end, number in heapq.nlargest(top_k, texts.values(), itemgetter(0))
            if score >= min_score
        ]

    def _pool(self, texts: _Texts, reading: _Reading) -> None:
        number, _, found, starts, ends, scores = reading
        document = self.documents[number]
        for start, end, score in zip(starts[:found], ends, scores, strict=False):
            start = _with_sign(document, start)
            text = _wording(document[start:end])
            if (entry := texts.get(text)) is None:
                texts[text] = [score, score, start, end, number]
                continue
            entry[0] += score
            if score > entry[1] * _CLEARLY_BETTER:
                entry[1:] = score, start, end, number

    def _add_further(
        self, texts: _Texts, pooled: set[str], reading: int, number: int, top_k: int
    ) -> None:
        """Adds the window's `top_k` best texts, unpooled, where its first spans were too few."""
        count = SPANS_PER_WINDOW
        own: _Texts = {}
        exhausted = False
        while len(own) < top_k and not exhausted:
            count *= 4
            starts, ends, log_odds = self.search.more(reading, count)
            scores = np.exp(log_odds.astype(float) - self.log_normaliser)
            exhausted = len(scores) < count or count > max(_FEWEST_TO_TRY, 64 * top_k)
            for start, end, score in zip(
                starts.tolist(), ends.tolist(), scores.tolist(), strict=True
            ):
                start = _with_sign(self.documents[number], start)
                if (text := _wording(self.documents[number][start:end])) not in own:
                    own[text] = [score, score, start, end, number]
        for text, entry in own.items():
            if text not in pooled and (
                text not in texts or entry[0] > texts[text][0] * _CLEARLY_BETTER
            ):
                texts[text] = entry


def _with_sign(document: str, start: int) -> int:
    """A number keeps its minus sign, which is a word of its own."""
    if start and document[start - 1] in "-−" and _SIGN.match(document, start - 1):
        return start - 1
    return start


def _wording(text: str) -> str:
    """Texts are one answer if they differ only in white space, a leading article, or the quotes
    and stops around them."""
    words = text.lstrip('"“').rstrip('"”.,;:').split()
    return " ".join(words[1:] if len(words) > 1 and words[0] in _ARTICLES else words)


def rankings(
    search: Search, question_of: Integers, document_of: Integers, documents: list[Sequence[str]]
) -> Iterator[Ranking]:
    """One for each question's documents. `question_of` each reading must be in order."""
    normalisers = np.zeros(len(documents))
    np.logaddexp.at(normalisers, question_of, search.total_log_odds)
    starts, ends, log_odds = search.best
    scores = np.exp(log_odds - normalisers[question_of, None])
    columns = document_of, search.total_log_odds, np.isfinite(log_odds).sum(1), starts, ends, scores
    bounds = question_of.searchsorted(np.arange(len(documents) + 1)).tolist()
    for question, normaliser in enumerate(normalisers.tolist()):
        first, last = bounds[question : question + 2]
        readings = list(map(_Reading, *[column[first:last].tolist() for column in columns]))
        yield Ranking(documents[question], search, range(first, last), readings, normaliser)
