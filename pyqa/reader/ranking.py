"""Turning the spans of a question's windows into its answers."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from pyqa.reader.answer import Answer
from pyqa.reader.search import SPANS_PER_WINDOW, Search
from pyqa.text.words import Integers

# A later occurrence of an answer must score this many times higher to replace an earlier one, so
# that rounding, which varies with the batch, does not decide.
_CLEARLY_BETTER = 1.0001
# Limits the search where all spans have the same wording, as in a row of dots. A usual window has
# fewer spans than this.
_MOST_TO_TRY = 10_000
_ARTICLES = "a ", "an ", "the ", "A ", "An ", "The "
_SAYS_SOMETHING = regex.compile(r"[\w\p{S}]")  # Only the first answer may be bare punctuation.

# By wording: [pooled score, best score, start, end, document]. Lists are used for speed.
_Texts = dict[str, list]


class _Window(NamedTuple):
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
    numbers: range  # of its windows in the search
    windows: list[_Window]
    log_normaliser: float
    threshold: float  # the reader's

    def log_odds(self) -> float:
        """The log odds that the likeliest window holds an answer. They are not summed over the
        windows, since many unlikely windows would then look like an answer."""
        return max((window.total_log_odds for window in self.windows), default=-math.inf)

    def confidence(self) -> float:
        """`log_odds` as a probability, which is never exactly 0."""
        return 1 / (1 + math.exp(min(-self.log_odds(), 700)))

    def has_answer(self, threshold: float | None = None) -> bool:
        threshold = self.threshold if threshold is None else threshold
        return bool(self.windows) and self.confidence() > threshold

    def no_answer_score(self) -> float:
        return math.exp(-self.log_normaliser)

    def word_logits(self) -> NDArray[np.float32]:
        return self.search.word_logits(self.numbers)

    def verdict(self, top_k: int, threshold: float | None, min_score: float) -> list[Answer]:
        return self.answers(top_k, min_score) if self.has_answer(threshold) else []

    def answers(self, top_k: int, min_score: float = 0.0) -> list[Answer]:
        """Returns the best answers, which differ in wording and do not overlap. Spans with the same
        wording add up their scores, but only each window's best SPANS_PER_WINDOW, so that no score
        depends on `top_k`."""
        texts: _Texts = {}
        for window in self.windows:
            self._pool(texts, window)
        if top_k == 1:
            best = heapq.nlargest(1, texts.values(), itemgetter(0))
        else:
            best = list(islice(self._distinct(texts, min_score), top_k))
        return [
            Answer(self.documents[number][start:end], start, end, min(score, 1.0), number)
            for score, _, start, end, number in best
            if score >= min_score
        ]

    def _pool(self, texts: _Texts, window: _Window) -> None:
        number, _, found, starts, ends, scores = window
        document = self.documents[number]
        for start, end, score in zip(starts[:found], ends, scores, strict=False):
            text = _wording(document[start:end])
            if (entry := texts.get(text)) is None:
                texts[text] = [score, score, start, end, number]
                continue
            entry[0] += score
            if score > entry[1] * _CLEARLY_BETTER:
                entry[1:] = score, start, end, number

    def _distinct(self, pooled: _Texts, min_score: float) -> Iterator[list]:
        """Yields texts, best first, that overlap no better one. A window is searched again when
        the spans found in it so far have run out."""
        order = count()
        queue: list[tuple[float, int, str | None, list]] = [
            (-entry[0], next(order), text, entry) for text, entry in pooled.items()
        ]
        # An entry with no text stands for a window's unseen spans, with an upper bound as score.
        for number, window in zip(self.numbers, self.windows, strict=True):
            if window.found == SPANS_PER_WINDOW:
                entry = [number, window.document, SPANS_PER_WINDOW]
                queue.append((-window.scores[-1], next(order), None, entry))
        heapq.heapify(queue)
        seen, taken = set(pooled), defaultdict[int, list[tuple[int, int]]](list)
        while queue and -queue[0][0] >= min_score:
            _, _, text, entry = heapq.heappop(queue)
            if text is None:
                number, document, wanted = entry
                found = self.search.more(number, wanted, taken[document])
                scores = np.exp(found.log_odds.astype(float) - self.log_normaliser).tolist()
                is_fruitful = False
                for score, start, end in zip(scores, *(x.tolist() for x in found[:2]), strict=True):
                    if (text := _wording(self.documents[document][start:end])) not in seen:
                        new, is_fruitful = [score, score, start, end, document], True
                        heapq.heappush(queue, (-score, next(order), text, new))
                if len(scores) == wanted < _MOST_TO_TRY:
                    entry = [number, document, wanted * (1 if is_fruitful else 4)]
                    heapq.heappush(queue, (-scores[-1], next(order), None, entry))
                continue
            _, _, start, end, document = entry
            is_new = text not in seen or entry is pooled.get(text)
            if any(taken.values()) and not _SAYS_SOMETHING.search(text):
                continue
            if is_new and all(end <= first or last <= start for first, last in taken[document]):
                seen.add(text)
                taken[document].append((start, end))
                yield entry


def _wording(text: str) -> str:
    """Normalises an answer's text, so that answers compare equal if they differ only in white
    space, a leading article, or surrounding quotes and punctuation."""
    text = text.lstrip('"“').rstrip('"”.,;:').strip()
    if "  " in text or not text.isprintable():  # Other white space is not printable.
        text = " ".join(text.split())
    return text.partition(" ")[2] if text.startswith(_ARTICLES) else text


def rankings(
    search: Search,
    question_of: Integers,
    document_of: Integers,
    documents: list[Sequence[str]],
    threshold: float,
) -> Iterator[Ranking]:
    """Yields a `Ranking` for each question. `question_of`, which gives each window's question, must
    be sorted."""
    normalisers = np.zeros(len(documents))
    np.logaddexp.at(normalisers, question_of, search.total_log_odds)
    starts, ends, log_odds = search.best
    scores = np.exp(log_odds - normalisers[question_of, None])
    columns = document_of, search.total_log_odds, np.isfinite(log_odds).sum(1), starts, ends, scores
    bounds = question_of.searchsorted(np.arange(len(documents) + 1)).tolist()
    for question, normaliser in enumerate(normalisers.tolist()):
        first, last = bounds[question : question + 2]
        windows = list(map(_Window, *[column[first:last].tolist() for column in columns]))
        numbers = range(first, last)
        yield Ranking(documents[question], search, numbers, windows, normaliser, threshold)
