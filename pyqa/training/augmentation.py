"""Varying the rows, so that a model learns to read text that is not one tidy paragraph."""

import dataclasses
import functools
import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyqa.datasets.examples import Example
from pyqa.text.corpus import Spans
from pyqa.text.sentences import sentence_around
from pyqa.text.words import Integers
from pyqa.training.rows import NO_ANSWER, Labelled, Rows

_CARELESS_SHARE = 0.15  # of questions lose their capitals, and as many their question mark
_WRAPPED_SHARE, _RAGGED_SHARE = 0.1, 0.015  # of passages get hard wraps, or stray tabs and breaks
_WIDENED_SHARE = 0.1  # of windows take in the text around them
# The kinds of negative, and their shares: a window of the same article, one of any article, and
# the question's own without the answer's sentence.
_NEARBY, _ANYWHERE, _CUT = range(3)
_NEGATIVE_SHARES = (0.5, 0.25, 0.25)
_NEARBY_CANDIDATES = 6  # The one that shares most with the question is taken.


class Epoch(NamedTuple):
    origins: Integers  # the row that gave each question
    windows: Spans
    cuts: Spans  # words that the window steps over
    answers: Integers  # [., 2]: first and last word within the window, or NO_ANSWER
    repeats: Integers  # how often the epoch has already taken that row


def typed_carelessly(examples: Sequence[Example], random: np.random.Generator) -> list[Example]:
    varied = list(examples)
    for change in (str.lower, lambda question: question.rstrip("? ")):
        for at in np.flatnonzero(random.random(len(varied)) < _CARELESS_SHARE).tolist():
            if any(map(str.isalnum, question := change(varied[at].question))):
                varied[at] = dataclasses.replace(varied[at], question=question)
    return varied


def wrapped(examples: Sequence[Example], seed: int) -> list[Example]:
    """Turns spaces into line breaks in some passages, so that no offset moves."""

    @functools.cache
    def varied(text: str) -> str:
        random = np.random.default_rng([seed, zlib.crc32(text.encode(errors="replace"))])
        chance, width = random.random(), random.integers(40, 100)
        if chance < _RAGGED_SHARE:
            return re.sub(" ", lambda _: "   \t\n"[random.integers(5)], text)
        if chance < _RAGGED_SHARE + _WRAPPED_SHARE and not re.search(r"\t|\||   ", text):
            return re.sub(rf"(?=.{{{width + 1}}})(.{{1,{width}}}) ", "\\1\n", text)
        return text

    return [dataclasses.replace(e, context=varied(e.context)) for e in examples]


class Variation:
    """Makes each epoch: every row as often as its weight says, and `negatives` times as many
    made-up pairs that have no answer."""

    def __init__(
        self, labelled: Labelled, rows: Rows, folded: Integers, widest: int, negatives: float
    ) -> None:
        self._labelled, self._rows, self._widest = labelled, rows, widest
        words = folded[labelled.corpus.words].astype(np.int32)
        self._folded, self._rarity = (
            words.tobytes(),
            -np.log(np.bincount(words)[words] / len(words)),
        )
        is_answerable = rows.answers[:, 0] != NO_ANSWER
        weights = np.array([example.weight for example in labelled.examples])[rows.examples]
        # The rows of each weight, and how many of them an epoch takes.
        groups = ((np.flatnonzero(weights == weight), weight) for weight in np.unique(weights))
        self._groups = [(group, max(1, round(weight * len(group)))) for group, weight in groups]
        self._negatives = round(negatives * weights[is_answerable].sum())
        self.labelled_size = sum(count for _, count in self._groups)
        self.size = self.labelled_size + self._negatives

        numbers: dict[str, int] = {}
        articles = [numbers.setdefault(e.article, len(numbers)) for e in labelled.examples]
        article_of = np.array(articles)[rows.examples]
        self._by_article = np.argsort(article_of, kind="stable")
        self._article = Spans.end_to_end(np.bincount(article_of)).take(article_of)

        asked: dict[str, int] = {}
        texts = (e.question.casefold().rstrip("? ") for e in labelled.examples)
        # Each distinct question has its own copy of the corpus's positions.
        questions = np.array([asked.setdefault(text, len(asked)) for text in texts])
        self._bases = questions[rows.examples] * len(labelled.corpus.words)
        self._answer_places = np.unique((self._bases + rows.answers[:, 0])[is_answerable])

    def _answers_in(self, origins: Integers | slice, windows: Spans) -> Integers:
        """How many labelled answers each has to its row's question, which many texts may share."""
        first = self._bases[origins] + windows.first
        before, through = self._answer_places.searchsorted([first, first + windows.length])
        return through - before

    def epoch(self, random: np.random.Generator) -> Epoch:
        rows, windows = self._rows, self._widened(random)
        within = np.where(
            rows.answers == NO_ANSWER, NO_ANSWER, rows.answers - windows.first[:, None]
        )
        taken, repeats = np.hstack([self._draw(*group, random) for group in self._groups])
        none = np.zeros_like(taken)
        table = np.column_stack([taken, *windows.take(taken), none, none, within[taken]])
        negatives = self._draw_negatives(taken, windows, random)
        table = np.concatenate([table, np.array(negatives, np.int64).reshape(-1, 7)])
        repeats = np.pad(repeats, (0, len(negatives)))
        return Epoch(table[:, 0], Spans(*table.T[1:3]), Spans(*table.T[3:5]), table[:, 5:], repeats)

    def _draw(self, group: Integers, count: int, random: np.random.Generator) -> Integers:
        """[2, count]: rows, and their repeats. Rows that share a window come or go together."""
        if count % len(group):
            distinct, window_of = np.unique(self._rows.windows.first[group], return_inverse=True)
            group = group[np.argsort(random.permutation(len(distinct))[window_of], kind="stable")]
        return np.stack([np.resize(group, count), np.arange(count) // len(group)])

    def _draw_negatives(
        self, taken: Integers, windows: Spans, random: np.random.Generator
    ) -> list[tuple[int, ...]]:
        answerable = taken[self._rows.answers[taken, 0] != NO_ANSWER]
        origins = np.resize(random.permutation(answerable), self._negatives * bool(len(answerable)))
        kinds = random.choice(len(_NEGATIVE_SHARES), len(origins), p=_NEGATIVE_SHARES)
        nearby = self._neighbours(origins, random)
        anywhere = taken[random.integers(len(taken), size=len(origins))]
        others, is_nearby = np.choose(kinds, [nearby, anywhere, origins]), kinds == _NEARBY
        rivals = [self._neighbours(origins, own) for own in random.spawn(_NEARBY_CANDIDATES - 1)]
        candidates = np.column_stack([nearby, *rivals])
        others[is_nearby] = self._most_similar(origins[is_nearby], candidates[is_nearby])
        texts = windows.take(others)
        is_fair = self._answers_in(origins, texts) == (kinds == _CUT)
        columns = (x[is_fair].tolist() for x in (origins, kinds == _CUT, *texts))
        return [row for given in zip(*columns, strict=True) if (row := self._negative(*given))]

    def _neighbours(self, origins: Integers, random: np.random.Generator) -> Integers:
        """For each row, any row of its article."""
        article = self._article.take(origins)
        return self._by_article[article.first + random.integers(article.length)]

    def _most_similar(self, origins: Integers, candidates: Integers) -> list[int]:
        """For each row, the candidate whose window shares most rare words with its question."""
        windows = self._rows.windows
        questions = self._labelled.corpus.questions.take(self._rows.examples[origins])

        def shared(origin: int, question: range, row: int) -> float:
            if (first := windows.first[row]) == windows.first[origin]:
                return -1
            text = self._folded[4 * first : 4 * (first + windows.length[row])]
            return sum(
                self._rarity[at] for at in question if self._folded[4 * at : 4 * at + 4] in text
            )

        return [
            max(rows, key=functools.partial(shared, origin, range(first, first + length)))
            for origin, first, length, rows in zip(origins, *questions, candidates, strict=True)
        ]

    def _widened(self, random: np.random.Generator) -> Spans:
        """Rows that share a window still do. None gains another answer to its question."""
        first, length = self._rows.windows
        distinct, window_of = np.unique(first, return_inverse=True)
        chosen = random.random(len(distinct)) < _WIDENED_SHARE
        size, before = (random.random((2, len(distinct))) * chosen)[:, window_of]
        added = (np.sqrt(size) * np.maximum(0, self._widest - length)).astype(np.int64)
        start = first - (before * added).astype(np.int64)
        end = np.minimum(start + length + added, len(self._labelled.corpus.starts))
        wide = Spans(start.clip(min=0), end - start.clip(min=0))
        gains = self._answers_in(slice(None), wide) > self._answers_in(
            slice(None), self._rows.windows
        )
        return Spans(*np.where(gains, (first, length), wide))

    def _negative(
        self, origin: int, is_cut: bool, start: int, length: int
    ) -> tuple[int, ...] | None:
        """Nothing if the answer's words occur in what is left, since it may then be an answer."""
        first, last = self._rows.answers[origin].tolist()
        end = start + length
        cut_start, cut_end = self._sentence(origin, first, last) if is_cut else (start, start)
        cut_start, cut_end = max(cut_start, start), min(cut_end, end)
        answer = self._folded[4 * first : 4 * last + 4]
        for since, until in ((start, cut_start), (cut_end, end)):
            if self._folded.find(answer, 4 * since, 4 * until) >= 0:
                return None
        if (cut := cut_end - cut_start) == length:
            return None
        return origin, start, length - cut, cut_start if cut else 0, cut, NO_ANSWER, NO_ANSWER

    def _sentence(self, origin: int, first: int, last: int) -> list[int]:
        corpus, passages, _, examples = self._labelled
        example = self._rows.examples[origin]
        base, length = passages.first[example], passages.length[example]
        offsets = sentence_around(
            examples[example].context, corpus.starts[first], corpus.ends[last]
        )
        return (base + corpus.starts[base : base + length].searchsorted(offsets)).tolist()
