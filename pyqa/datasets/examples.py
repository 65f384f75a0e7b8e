"""The types that hold questions and their labels, whatever format they were read from."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pyqa.errors import PyqaError, QuestionError


@dataclass(frozen=True, slots=True)
class Label:
    """A gold answer: `context[start:end] == text`, counting code points."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    question: str
    context: str
    labels: tuple[Label, ...] | None  # None: unlabelled. Empty: unanswerable.
    article: str  # Groups the examples of one article; not always a title.
    aliases: tuple[str, ...] = ()  # Other accepted spellings, which need not be in the context.
    weight: float = 1.0  # how often an epoch of training takes it
    is_taught: bool = True  # whether it learns from a teacher, if the run has one

    @property
    def gold_texts(self) -> list[str]:
        return [*(label.text for label in self.labels or ()), *self.aliases]


@dataclass(frozen=True, slots=True)
class Dataset:
    """The examples of one file, or of some rows."""

    name: str
    examples: list[Example]
    is_squad2: bool  # Selects the official metrics' version.


@contextmanager
def naming_questions(examples: Sequence[Example], source: str = "") -> Iterator[None]:
    """Rewrites a QuestionError in the block to give the question's id, not its position."""
    try:
        yield
    except QuestionError as error:
        place = f"{source}: question {examples[error.index].id!r}".removeprefix(": ")
        raise PyqaError(f"{place}: {error.cause}") from None


def fingerprint(*groups: Iterable[Example]) -> str:
    """Hashes the examples, so that a resumed run can check that its data is unchanged."""
    digest = hashlib.sha256()
    for group in groups:
        for example in group:
            bounds = [(label.start, label.end) for label in example.labels or ()]
            parts: tuple[str, ...]
            parts = example.question, str(bounds), example.context, example.article, ""
            if example.weight != 1 or not example.is_taught:
                parts += (f"{example.weight} {example.is_taught}",)
            digest.update("\0".join(parts).encode(errors="replace"))
        digest.update(b"\1")
    return digest.hexdigest()
