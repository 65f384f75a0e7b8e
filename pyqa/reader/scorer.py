"""What a reader needs from a model of any kind: its windows, and its logits for their words."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pyqa.text.corpus import Corpus, Spans
from pyqa.text.windows import Window
from pyqa.text.words import Integers

Floats = NDArray[np.floating]  # float32

_LOWEST = np.finfo(np.float32).min / 4


class Limits(NamedTuple):
    """Overrides of a model's lengths. `answer` is in words, and the others in the model's units:
    words for pyqa's models, and tokens for Hugging Face models."""

    window: int | None = None
    overlap: int | None = None
    question: int | None = None
    answer: int | None = None


class Pairs(NamedTuple):
    """R pairs of a question and a window. A span may start only at an `owned` word."""

    questions: Integers  # numbers in the corpus
    windows: Spans
    owned: Integers  # [R, 2], from and to, within the window

    def take(self, numbers: Integers) -> "Pairs":
        return Pairs(self.questions[numbers], self.windows.take(numbers), self.owned[numbers])


class WordLogits(NamedTuple):
    """A model's logits for B pairs of a question and a window; -inf past a window's end."""

    pairs: Integers  # [B]: their numbers
    start: Floats  # [B, n]
    end: Floats  # [B, n]
    log_odds: Floats  # [B]: of the window holding an answer


class Session(Protocol):
    """A model prepared for one corpus: it cuts passages into windows and scores their words."""

    def windows(self, question: int, passage: int) -> list[Window]: ...

    def logits(self, pairs: Pairs) -> Iterator[WordLogits]:
        """Yields the pairs' logits in batches, in any order. Other threads may compute ahead."""

    def attention(self, pair: Pairs) -> list[tuple[str, Floats]]:
        """The name of each model that has attention, and its weights [n, m] for the one pair. A
        model that attends with the whole question at once has m = 1."""


class Scorer(Protocol):
    name: str
    parameters: int  # the model's size, in weights
    max_answer_words: int
    threshold: float  # the probability that an answer needs, unless the user gives another

    @property
    def folder(self) -> Path | None:
        """Where one of pyqa's own models was loaded from."""

    @property
    def temperature(self) -> float | None:
        """Divides the start and end logits. It calibrates the choice among a window's spans, not
        the odds that it has an answer. None leaves the model's probabilities as they are."""

    def open(self, corpus: Corpus, limits: Limits, threads: int) -> Session: ...


def batches_of(order: Integers, sizes: Integers, most: int) -> Iterator[Integers]:
    """Cuts `order`, which runs from large sizes to small, into batches of about `most` in all."""
    while len(order):
        count = max(1, most // int(sizes[order[0]]))
        yield order[:count]
        order = order[count:]


def log_sum_exp(x: Floats) -> Floats:
    """Log-sum-exp along the last axis, which is kept. A row of -inf gives a very low number."""
    highest = np.maximum.reduce(x, -1, keepdims=True, initial=_LOWEST)
    return highest + np.log(np.add.reduce(np.exp(x - highest), -1, keepdims=True, initial=1e-30))
