"""Varying the rows, so that a model learns to read text that is not one tidy paragraph."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyqa.data.corpus import Spans
from pyqa.data.examples import Example
from pyqa.data.sentences import sentence_around
from pyqa.data.words import Integers
from pyqa.training.rows import NO_ANSWER, Labelled, Rows

_CARELESS_SHARE = 0.15  # of questions lose their capitals, and as many their question mark
_WIDENED_SHARE = 0.1  # of windows take in the text around them
# The kinds of negative, and their shares: a window of the same article, one of any article, and
# the question's own without the answer's sentence.
_NEARBY, _ANYWHERE, _CUT = range(3)
_NEGATIVE_SHARES = (0.5, 0.25, 0.25)


class Epoch(NamedTuple):
    origins: Integers  # the row that gave each question
    windows: Spans
    gaps: Spans  # words that the window steps over
    answers: Integers  # [., 2]: first and last word within the window, or NO_ANSWER


def typed_carelessly(examples: Sequence[Example], random: np.random.Generator) -> list[Example]:
    varied = list(examples)
    for change in (str.lower, lambda question: question.rstrip("? ")):
        for at in np.flatnonzero(random.random(len(varied)) < _CARELESS_SHARE).tolist():
            if any(map(str.isalnum, question := change(varied[at].question))):
                varied[at] = dataclasses.replace(varied[at], question=question)
    return varied


class Variation:
    """Makes each epoch: every row once, and `negatives` times as many that have no answer."""

    def __init__(
        self, labelled: Labelled, rows: Rows, folded: Integers, widest: int, negatives: float
    ) -> None:
        self._labelled, self._rows, self._widest = labelled, rows, widest
        self._folded = folded[labelled.corpus.words].astype(np.int32).tobytes()
        self._answerable = np.flatnonzero(rows.answers[:, 0] != NO_ANSWER)
        self._negatives = round(negatives * len(self._answerable))
        self.size = len(rows.examples) + self._negatives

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
        self._answer_places = np.unique((self._bases + rows.answers[:, 0])[self._answerable])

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

        origins = np.resize(random.permutation(self._answerable), self._negatives)
        kinds = random.choice(len(_NEGATIVE_SHARES), len(origins), p=_NEGATIVE_SHARES)
        article = self._article.take(origins)
        nearby = self._by_article[article.first + random.integers(article.length)]
        anywhere = random.integers(len(rows.examples), size=len(origins))
        others = windows.take(np.choose(kinds, [nearby, anywhere, origins]))
        is_fair = self._answers_in(origins, others) == (kinds == _CUT)
        columns = (x[is_fair].tolist() for x in (origins, kinds == _CUT, *others))
        candidates = zip(*columns, strict=True)
        negatives = [row for given in candidates if (row := self._negative(*given))]

        none = np.zeros_like(rows.examples)
        table = np.column_stack([np.arange(len(none)), *windows, none, none, within])
        table = np.concatenate([table, np.array(negatives, np.int64).reshape(-1, 7)])
        return Epoch(table[:, 0], Spans(*table.T[1:3]), Spans(*table.T[3:5]), table[:, 5:])

    def _widened(self, random: np.random.Generator) -> Spans:
        """Rows that share a window still do. None gains another answer to its question."""
        first, length = self._rows.windows
        distinct, window_of = np.unique(first, return_inverse=True)
        chosen = random.random(len(distinct)) < _WIDENED_SHARE
        chosen[window_of[self._rows.answers[:, 0] == NO_ANSWER]] = False
        size, before = (random.random((2, len(distinct))) * chosen)[:, window_of]
        added = (np.sqrt(size) * np.maximum(0, self._widest - length)).astype(np.int64)
        start = first - (before * added).astype(np.int64)
        end = np.minimum(start + length + added, len(self._labelled.corpus.starts))
        wide = Spans(start.clip(min=0), end - start.clip(min=0))
        gains = self._answers_in(slice(None), wide) > self._answers_in(
            slice(None), self._rows.windows
        )
        return Spans(*np.where(gains, (first, length), wide))

    def _negative(self, origin: int, cut: bool, start: int, length: int) -> tuple[int, ...] | None:
        """Nothing if the answer's words occur in what is left, since it may then be an answer."""
        first, last = self._rows.answers[origin].tolist()
        end = start + length
        gap_start, gap_end = self._sentence(origin, first, last) if cut else (start, start)
        gap_start, gap_end = max(gap_start, start), min(gap_end, end)
        answer = self._folded[4 * first : 4 * last + 4]
        for since, until in ((start, gap_start), (gap_end, end)):
            if self._folded.find(answer, 4 * since, 4 * until) >= 0:
                return None
        if (gap := gap_end - gap_start) == length:
            return None
        return origin, start, length - gap, gap_start if gap else 0, gap, NO_ANSWER, NO_ANSWER

    def _sentence(self, origin: int, first: int, last: int) -> list[int]:
        corpus, passages, _, examples = self._labelled
        example = self._rows.examples[origin]
        base, length = passages.first[example], passages.length[example]
        offsets = sentence_around(
            examples[example].context, corpus.starts[first], corpus.ends[last]
        )
        return (base + corpus.starts[base : base + length].searchsorted(offsets)).tolist()
