"""What a reader needs from a model of any kind: its windows, and its logits for their words."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from torch import nn

from pyqa.nn.hardware import Hardware
from pyqa.nn.layers import Logits
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.windows import Window
from pyqa.text.words import Integers


class Limits(NamedTuple):
    """Lengths to use in place of a model's own. Answers count words, and the rest its tokens."""

    window: int | None = None
    overlap: int | None = None
    question: int | None = None
    answer: int | None = None


class Readings(NamedTuple):
    """R pairs of a question and a window. A span may start only at an `owned` word."""

    questions: Integers  # numbers in the corpus
    windows: Spans
    owned: Integers  # [R, 2], from and to, within the window


class Pages(Protocol):
    """One corpus, as a model reads it."""

    def windows(self, question: int, passage: int) -> list[Window]: ...

    def logits(self, readings: Readings) -> Iterator[tuple[Integers, Logits]]:
        """Batches in any order, each with its readings' numbers."""


class Scorer(Protocol):
    name: str
    hardware: Hardware
    max_answer_words: int
    threshold: float  # the probability that an answer needs, unless the user gives another

    @property
    def folder(self) -> Path | None:
        """Where one of pyqa's own models was loaded from."""

    @property
    def temperature(self) -> float | None:
        """Calibrates the choice among a window's spans, but not its odds of having one. With None,
        the model's own probabilities stand."""

    @property
    def model(self) -> nn.Module: ...

    def open(self, corpus: Corpus, limits: Limits) -> Pages: ...


def batches_of(order: Integers, sizes: Integers, most: int) -> Iterator[Integers]:
    """Cuts `order`, which runs from large sizes to small, into batches of about `most` in all."""
    while len(order):
        count = max(1, most // int(sizes[order[0]]))
        yield order[:count]
        order = order[count:]
