"""Turns examples into training rows: a question, a window, and the answer's place in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyqa.datasets.examples import Example, naming_questions
from pyqa.errors import PyqaError
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.windows import Windowing
from pyqa.text.words import Integers

NO_ANSWER = -1
# A long document has far more windows without the answer than with it.
_EMPTY_WINDOWS_PER_QUESTION = 2


class Labelled(NamedTuple):
    """Examples split into words, with each answer as a first and last word, or NO_ANSWER."""

    corpus: Corpus
    passages: Spans
    answers: Integers  # [examples, 2]
    examples: Sequence[Example]


class Rows(NamedTuple):
    """Each row's example number, window and answer, as positions in the corpus."""

    examples: Integers
    windows: Spans
    answers: Integers  # [rows, 2], as in Labelled


def locate_answers(examples: Sequence[Example]) -> Labelled:
    """Splits the examples into words, and finds the words that each first label covers."""
    numbers: dict[str, int] = {}
    passage_of = np.array([numbers.setdefault(e.context, len(numbers)) for e in examples])
    with naming_questions(examples):
        corpus = Corpus([example.question for example in examples], list(numbers))

    # With the passages laid end to end, all offsets are sorted, so one search places every label.
    sizes = np.fromiter(map(len, numbers), np.int64)
    bases = sizes.cumsum() - sizes
    word_bases = np.repeat(bases, corpus.passages.length)
    labels = np.array(
        [(e.labels[0].start, e.labels[0].end) if e.labels else (0, 0) for e in examples]
    )
    starts, ends = labels.T + bases[passage_of]
    first = np.searchsorted(corpus.ends + word_bases, starts, side="right")
    last = np.searchsorted(corpus.starts + word_bases, ends) - 1
    answerable = ends > starts
    if (wordless := np.flatnonzero(answerable & (last < first))).size:
        raise PyqaError(f"question {examples[wordless[0]].id!r}: its answer has no visible text")
    answers = np.where(answerable[:, None], np.stack([first, last], axis=1), NO_ANSWER)
    return Labelled(corpus, corpus.passages.take(passage_of), answers, examples)


def make_rows(labelled: Labelled, windowing: Windowing, random: np.random.Generator) -> Rows:
    """Makes a row for each window that holds an answer, and for a few that do not."""
    _, passages, answers, _ = labelled
    table = np.column_stack([np.arange(len(answers)), *passages, answers])
    is_long = passages.length > windowing.size
    long_rows = [
        (example, *row)
        for example, *place in table[is_long].tolist()
        for row in _rows_of_long_passage(windowing, random, *place)
    ]
    short_rows = table[~is_long & (passages.length > 0)]
    table = np.concatenate([short_rows, np.array(long_rows, np.int64).reshape(-1, 5)])
    return Rows(table[:, 0], Spans(*table.T[1:3]), table[:, 3:])


def _rows_of_long_passage(
    windowing: Windowing, random: np.random.Generator, base: int, length: int, first: int, last: int
) -> list[tuple[int, int, int, int]]:
    windows = [(base + window.start, base + window.end) for window in windowing.cut(length)]
    holding = [(start, end) for start, end in windows if start <= first and last < end]
    if first != NO_ANSWER and not holding:  # An answer longer than the overlap gets its own window.
        start = max(base, first - max(0, windowing.size - (last - first + 1)) // 2)
        holding = [(start, min(start + windowing.size, base + length))]
    empty = [(start, end) for start, end in windows if last < start or end <= first]
    chosen = [empty[at] for at in random.permutation(len(empty))[:_EMPTY_WINDOWS_PER_QUESTION]]
    return [(start, end - start, first, min(last, end - 1)) for start, end in holding] + [
        (start, end - start, NO_ANSWER, NO_ANSWER) for start, end in chosen
    ]


def shuffle_into_batches(
    windows: Spans, repeats: Integers, count: int, random: np.random.Generator
) -> list[Integers]:
    """Splits the row numbers into `count` batches, in random order.

    A batch's windows have similar lengths. Questions on one window are adjacent, so that it is
    encoded once, but a repeat of a row is shuffled separately.
    """
    distinct, window_of = np.unique(
        repeats * (windows.first.max() + 1) + windows.first, return_inverse=True
    )
    jitter = random.uniform(0.97, 1.03, len(distinct))  # so that each epoch has other batches
    order = np.argsort(windows.length * jitter[window_of], kind="stable")
    batches = np.array_split(order, count)
    return [batches[number] for number in random.permutation(len(batches))]
