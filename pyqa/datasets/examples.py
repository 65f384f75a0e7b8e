"""The one form that questions take, whatever file they came from."""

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
    article: str  # Equal for one article's examples; not always a title.
    aliases: tuple[str, ...] = ()  # Spellings that score as right, though not in the context.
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
    """Reports a question that cannot be read by its id, in place of its position."""
    try:
        yield
    except QuestionError as error:
        place = f"{source}: question {examples[error.index].id!r}".removeprefix(": ")
        raise PyqaError(f"{place}: {error.cause}") from None


def fingerprint(*groups: Iterable[Example]) -> str:
    """Tells whether work that is resumed has the data that it began with."""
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
