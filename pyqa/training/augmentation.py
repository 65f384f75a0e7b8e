"""Data augmentation, so that a model learns to read text that is not one tidy paragraph."""

import dataclasses
import re
import zlib
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqa.datasets.examples import Example
from pyqa.text.corpus import Spans
from pyqa.text.sentences import sentence_around
from pyqa.text.words import Integers
from pyqa.training.rows import NO_ANSWER, Labelled, Rows

_RETYPED_SHARE = 0.15  # of questions lose their capitals, and as many their question mark
_WRAPPED_SHARE, _RAGGED_SHARE = 0.1, 0.015  # of passages get hard wraps, or stray tabs and breaks
_WIDENED_SHARE = 0.1  # of windows take in the text around them
# A negative pairs a question with a window of the same article, a window of any article, or its
# own window without the answer's sentence.
_NEARBY, _ANYWHERE, _CUT = range(3)
_NEGATIVE_SHARES = (0.5, 0.25, 0.25)
_NEARBY_CANDIDATES = 6  # The one most similar to the question is used.


class Epoch(NamedTuple):
    """The rows of one epoch, after augmentation."""

    origins: Integers  # the labelled row that each question came from
    windows: Spans
    cuts: Spans  # words left out of the window
    answers: Integers  # [., 2]: first and last word within the window, or NO_ANSWER
    repeats: Integers  # how often the epoch has already taken that row


def augment_questions(examples: Sequence[Example], random: np.random.Generator) -> list[Example]:
    """Lower-cases some questions and drops the question mark of some, as users do."""
    varied = list(examples)
    for change in (str.lower, lambda question: question.rstrip("? ")):
        for at in np.flatnonzero(random.random(len(varied)) < _RETYPED_SHARE).tolist():
            if any(map(str.isalnum, question := change(varied[at].question))):
                varied[at] = dataclasses.replace(varied[at], question=question)
    return varied


def augment_passages(examples: Sequence[Example], seed: int) -> list[Example]:
    """Turns some spaces into line breaks or tabs in some passages. No offset moves."""

    @cache
    def varied(text: str) -> str:
        random = np.random.default_rng([seed, zlib.crc32(text.encode(errors="replace"))])
        chance, width = random.random(), random.integers(40, 100)
        if chance < _RAGGED_SHARE:
            return re.sub(" ", lambda _: "   \t\n"[random.integers(5)], text)
        if chance < _RAGGED_SHARE + _WRAPPED_SHARE and not re.search(r"\t|\||   ", text):
            return re.sub(rf"(?=.{{{width + 1}}})(.{{1,{width}}}) ", "\\1\n", text)
        return text

    return [dataclasses.replace(e, context=varied(e.context)) for e in examples]


@dataclasses.dataclass
class Augmenter:
    """Draws each epoch's rows.

    Each labelled row is taken as often as its weight says, some with a wider window. Negatives are
    added: questions paired with a text that does not answer them.
    """

    labelled: Labelled
    rows: Rows
    word_keys: Integers  # one for each spelling, equal for those that differ only in letter case
    max_window: int
    negatives: float  # how many to make for each answerable row

    @property
    def labelled_size(self) -> int:
        """The number of labelled rows in an epoch."""
        return sum(count for _, count in self._weight_groups)

    @property
    def size(self) -> int:
        """The most rows that an epoch can have, negatives included."""
        return self.labelled_size + self._negative_count

    def epoch(self, random: np.random.Generator) -> Epoch:
        """Draws the labelled rows, followed by the negatives."""
        rows, windows = self.rows, self._widened(random)
        within = np.where(
            rows.answers == NO_ANSWER, NO_ANSWER, rows.answers - windows.first[:, None]
        )
        taken, repeats = np.hstack([self._draw(*group, random) for group in self._weight_groups])
        none = np.zeros_like(taken)
        table = np.column_stack([taken, *windows.take(taken), none, none, within[taken]])
        negatives = self._draw_negatives(taken, windows, random)
        table = np.concatenate([table, np.array(negatives, np.int64).reshape(-1, 7)])
        repeats = np.pad(repeats, (0, len(negatives)))
        return Epoch(table[:, 0], Spans(*table.T[1:3]), Spans(*table.T[3:5]), table[:, 5:], repeats)

    def _draw(self, group: Integers, count: int, random: np.random.Generator) -> Integers:
        """Draws `count` rows from the group, and returns [2, count]: rows and their repeats.

        Rows that share a window are drawn together, so that it is encoded once.
        """
        if count % len(group):
            distinct, window_of = np.unique(self.rows.windows.first[group], return_inverse=True)
            group = group[np.argsort(random.permutation(len(distinct))[window_of], kind="stable")]
        return np.stack([np.resize(group, count), np.arange(count) // len(group)])

    def _draw_negatives(
        self, taken: Integers, windows: Spans, random: np.random.Generator
    ) -> list[tuple[int, ...]]:
        """Pairs answerable questions with windows that hold none of their answers."""
        answerable = taken[self.rows.answers[taken, 0] != NO_ANSWER]
        origins = np.resize(
            random.permutation(answerable), self._negative_count * bool(len(answerable))
        )
        kinds = random.choice(len(_NEGATIVE_SHARES), len(origins), p=_NEGATIVE_SHARES)
        nearby = self._neighbours(origins, random)
        anywhere = taken[random.integers(len(taken), size=len(origins))]
        others, is_nearby = np.choose(kinds, [nearby, anywhere, origins]), kinds == _NEARBY
        rivals = [self._neighbours(origins, own) for own in random.spawn(_NEARBY_CANDIDATES - 1)]
        candidates = np.column_stack([nearby, *rivals])
        others[is_nearby] = self._most_similar(origins[is_nearby], candidates[is_nearby])
        texts = windows.take(others)
        is_unanswered = self._count_answers(origins, texts) == (kinds == _CUT)
        columns = (x[is_unanswered].tolist() for x in (origins, kinds == _CUT, *texts))
        return [row for given in zip(*columns, strict=True) if (row := self._negative(*given))]

    def _neighbours(self, origins: Integers, random: np.random.Generator) -> Integers:
        """Picks a random row of the same article for each row."""
        by_article, articles = self._articles
        article = articles.take(origins)
        return by_article[article.first + random.integers(article.length)]

    def _most_similar(self, origins: Integers, candidates: Integers) -> list[int]:
        """Picks for each row the candidate that shares most rare words with its question."""
        windows = self.rows.windows
        questions = self.labelled.corpus.questions.take(self.rows.examples[origins])

        def shared(origin: int, question: range, row: int) -> float:
            if (first := windows.first[row]) == windows.first[origin]:
                return -1
            text = self._key_bytes[4 * first : 4 * (first + windows.length[row])]
            return sum(
                self._rarity[at] for at in question if self._key_bytes[4 * at : 4 * at + 4] in text
            )

        return [
            max(rows, key=partial(shared, origin, range(first, first + length)))
            for origin, first, length, rows in zip(origins, *questions, candidates, strict=True)
        ]

    def _widened(self, random: np.random.Generator) -> Spans:
        """Returns the rows' windows, some of them widened into the text around them.

        Rows that share a window are widened alike, except a row that would gain another answer to
        its question.
        """
        first, length = self.rows.windows
        distinct, window_of = np.unique(first, return_inverse=True)
        chosen = random.random(len(distinct)) < _WIDENED_SHARE
        size, before = (random.random((2, len(distinct))) * chosen)[:, window_of]
        added = (np.sqrt(size) * np.maximum(0, self.max_window - length)).astype(np.int64)
        start = first - (before * added).astype(np.int64)
        end = np.minimum(start + length + added, len(self.labelled.corpus.starts))
        wide = Spans(start.clip(min=0), end - start.clip(min=0))
        gains = self._count_answers(slice(None), wide) > self._count_answers(
            slice(None), self.rows.windows
        )
        return Spans(*np.where(gains, (first, length), wide))

    def _negative(
        self, origin: int, is_cut: bool, start: int, length: int
    ) -> tuple[int, ...] | None:
        """Makes a negative row, or returns None if the answer's words still occur in it."""
        first, last = self.rows.answers[origin].tolist()
        end = start + length
        cut_start, cut_end = self._sentence(origin, first, last) if is_cut else (start, start)
        cut_start, cut_end = max(cut_start, start), min(cut_end, end)
        answer = self._key_bytes[4 * first : 4 * last + 4]
        for since, until in ((start, cut_start), (cut_end, end)):
            if self._key_bytes.find(answer, 4 * since, 4 * until) >= 0:
                return None
        if (cut := cut_end - cut_start) == length:
            return None
        return origin, start, length - cut, cut_start if cut else 0, cut, NO_ANSWER, NO_ANSWER

    def _sentence(self, origin: int, first: int, last: int) -> list[int]:
        """Returns the start and end, as words of the corpus, of the sentence around an answer."""
        corpus, passages, _, examples = self.labelled
        example = self.rows.examples[origin]
        base, length = passages.first[example], passages.length[example]
        offsets = sentence_around(
            examples[example].context, corpus.starts[first], corpus.ends[last]
        )
        return (base + corpus.starts[base : base + length].searchsorted(offsets)).tolist()

    def _count_answers(self, origins: Integers | slice, windows: Spans) -> Integers:
        """Counts the labelled answers to each row's question that start in the matching window.

        Many passages can have the same question, so this includes other examples' answers.
        """
        first = self._question_bases[origins] + windows.first
        before, through = self._answer_places.searchsorted([first, first + windows.length])
        return through - before

    @cached_property
    def _is_answerable(self) -> NDArray[np.bool_]:
        return self.rows.answers[:, 0] != NO_ANSWER

    @cached_property
    def _weights(self) -> NDArray[np.float64]:
        return np.array([example.weight for example in self.labelled.examples])[self.rows.examples]

    @cached_property
    def _weight_groups(self) -> list[tuple[Integers, int]]:
        """The rows of each weight, and how many of them an epoch takes."""
        groups = ((np.flatnonzero(self._weights == w), w) for w in np.unique(self._weights))
        return [(group, max(1, round(weight * len(group)))) for group, weight in groups]

    @cached_property
    def _negative_count(self) -> int:
        return round(self.negatives * self._weights[self._is_answerable].sum())

    @cached_property
    def _key_bytes(self) -> bytes:
        """The key of each word of the corpus in four bytes, so that `bytes.find` finds phrases."""
        return self.word_keys[self.labelled.corpus.words].astype(np.int32).tobytes()

    @cached_property
    def _rarity(self) -> NDArray[np.float64]:
        """The negative log frequency of each word of the corpus."""
        keys = np.frombuffer(self._key_bytes, np.int32)
        return -np.log(np.bincount(keys)[keys] / len(keys))

    @cached_property
    def _articles(self) -> tuple[Integers, Spans]:
        """The row numbers sorted by article, and for each row its article's span among them."""
        article_of = _numbered(e.article for e in self.labelled.examples)[self.rows.examples]
        spans = Spans.end_to_end(np.bincount(article_of)).take(article_of)
        return np.argsort(article_of, kind="stable"), spans

    @cached_property
    def _question_bases(self) -> Integers:
        """An offset for each row that gives each distinct question its own range of positions."""
        questions = _numbered(e.question.casefold().rstrip("? ") for e in self.labelled.examples)
        return questions[self.rows.examples] * len(self.labelled.corpus.words)

    @cached_property
    def _answer_places(self) -> Integers:
        """The sorted positions of the answers' first words, each offset by its question's base."""
        return np.unique((self._question_bases + self.rows.answers[:, 0])[self._is_answerable])


def _numbered(texts: Iterable[str]) -> Integers:
    """Numbers the texts in order of first appearance, giving equal texts the same number."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(text, len(numbers)) for text in texts])
