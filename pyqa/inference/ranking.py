"""Turning the spans of a question's windows into its answers."""

import heapq
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from pyqa.data.words import Integers
from pyqa.inference.answer import Answer
from pyqa.inference.search import SPANS_PER_WINDOW, Search

# Batches round scores differently, and that must not choose between equally good places.
_CLEARLY_BETTER = 1.0001

# By text: [pooled score, best score, start, end, document]. Lists are quicker than objects.
_Texts = dict[str, list]


class Ranking:
    """An answer is taken to lie in at most one window. So a question's spans, in all its windows
    and documents, share one normaliser with "no answer", whose odds are 1."""

    def __init__(
        self, search: Search, question_of: Integers, document_of: Integers, questions: int
    ) -> None:
        normalisers = np.zeros(questions)
        np.logaddexp.at(normalisers, question_of, search.total_log_odds)
        self._search, self._normalisers = search, normalisers[question_of]
        self._bounds = np.searchsorted(question_of, np.arange(questions + 1)).tolist()
        self._document_of = document_of.tolist()
        self._holds_answer = (search.total_log_odds > 0).tolist()
        starts, ends, log_odds = search.best
        scores = np.exp(log_odds - self._normalisers[:, None])
        self._spans = starts.tolist(), ends.tolist(), scores.tolist()
        self._counts = np.isfinite(log_odds).sum(1).tolist()

    def has_answer(self, question: int) -> bool:
        """Some one window must expect an answer: many windows' small doubts are not evidence."""
        return any(self._holds_answer[self._bounds[question] : self._bounds[question + 1]])

    def answers(
        self, question: int, documents: Sequence[str], top_k: int, min_score: float
    ) -> list[Answer]:
        """The best distinct texts. Only each window's first spans pool their probability, so
        that no score depends on `top_k`."""
        readings = range(self._bounds[question], self._bounds[question + 1])
        texts: _Texts = {}
        for reading in readings:
            self._pool(texts, reading, documents)
        if top_k > 1:
            pooled = set(texts)
            scores = heapq.nlargest(top_k, (entry[0] for entry in texts.values()))
            floor = max(min_score, scores[-1] if len(scores) == top_k else 0)
            for reading in readings:
                if (
                    self._counts[reading] == SPANS_PER_WINDOW
                    and self._spans[2][reading][-1] >= floor
                ):
                    self._add_further(texts, pooled, reading, documents, top_k)
        return [
            Answer(documents[number][start:end], start, end, min(score, 1.0), number)
            for score, _, start, end, number in heapq.nlargest(top_k, texts.values(), itemgetter(0))
            if score >= min_score
        ]

    def _pool(self, texts: _Texts, reading: int, documents: Sequence[str]) -> None:
        number, count = self._document_of[reading], self._counts[reading]
        document = documents[number]
        for start, end, score in zip(*(part[reading][:count] for part in self._spans), strict=True):
            text = document[start:end]
            if (entry := texts.get(text)) is None:
                texts[text] = [score, score, start, end, number]
                continue
            entry[0] += score
            if score > entry[1] * _CLEARLY_BETTER:
                entry[1:] = score, start, end, number

    def _add_further(
        self, texts: _Texts, pooled: set[str], reading: int, documents: Sequence[str], top_k: int
    ) -> None:
        """Adds the window's `top_k` best texts, unpooled, where its first spans were too few."""
        number, count = self._document_of[reading], SPANS_PER_WINDOW
        own: _Texts = {}
        exhausted = False
        while len(own) < top_k and not exhausted:
            count *= 4
            starts, ends, log_odds = self._search.more(reading, count)
            scores = np.exp(log_odds - self._normalisers[reading])
            exhausted = len(scores) < count
            for start, end, score in zip(
                starts.tolist(), ends.tolist(), scores.tolist(), strict=True
            ):
                if (text := documents[number][start:end]) not in own:
                    own[text] = [score, score, start, end, number]
        for text, entry in own.items():
            if text not in pooled and (
                text not in texts or entry[0] > texts[text][0] * _CLEARLY_BETTER
            ):
                texts[text] = entry
