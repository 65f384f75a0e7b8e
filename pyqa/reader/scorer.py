"""What a reader needs from a model of any kind: its windows, and its logits for their words."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pyqa.errors import PyqaError
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.windows import Window
from pyqa.text.words import Integers

Floats = NDArray[np.floating]  # float32

_LOWEST = np.finfo(np.float32).min / 4

# A thread that sets this has its work abandoned, between batches, once the function returns True.
IS_UNWANTED: ContextVar[Callable[[], bool]] = ContextVar("is_unwanted", default=bool)


class Limits(NamedTuple):
    """Lengths to use in place of a model's own. Answers count words, and the rest its tokens."""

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
    """A model's view of B pairs. Logits are -inf past the end of a window."""

    pairs: Integers  # [B]: their numbers
    start: Floats  # [B, n]
    end: Floats  # [B, n]
    log_odds: Floats  # [B]: of the window holding an answer


class Session(Protocol):
    """One model at work on one corpus."""

    def windows(self, question: int, passage: int) -> list[Window]: ...

    def logits(self, pairs: Pairs) -> Iterator[WordLogits]:
        """Batches in any order. Other threads may begin on them before they are asked for."""

    def attention(self, pair: Pairs) -> list[tuple[str, Floats]]:
        """The name of each model that has attention, and its weights [n, m] for the one pair. A
        model that attends with the whole question at once has m = 1."""


class Scorer(Protocol):
    name: str
    parameters: int  # how many weights it multiplies by
    max_answer_words: int
    threshold: float  # the probability that an answer needs, unless the user gives another

    @property
    def folder(self) -> Path | None:
        """Where one of pyqa's own models was loaded from."""

    @property
    def temperature(self) -> float | None:
        """Calibrates the choice among a window's spans, but not its odds of having one. With None,
        the model's own probabilities stand."""

    def open(self, corpus: Corpus, limits: Limits, threads: int) -> Session: ...


def stop_if_unwanted() -> None:
    if IS_UNWANTED.get()():
        raise PyqaError("the answers are no longer wanted")


def batches_of(order: Integers, sizes: Integers, most: int) -> Iterator[Integers]:
    """Cuts `order`, which runs from large sizes to small, into batches of about `most` in all."""
    while len(order):
        count = max(1, most // int(sizes[order[0]]))
        yield order[:count]
        order = order[count:]


def log_sum_exp(x: Floats) -> Floats:
    """Along the last axis, which is kept. A row of -inf gives a very low number."""
    highest = np.maximum.reduce(x, -1, keepdims=True, initial=_LOWEST)
    return highest + np.log(np.add.reduce(np.exp(x - highest), -1, keepdims=True, initial=1e-30))
