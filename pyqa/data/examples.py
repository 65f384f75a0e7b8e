"""The one form that questions take, whatever file they came from."""

import hashlib
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter

from pyqa.errors import PyqaError, QuestionError

HELD_OUT_SHARE = 0.05
SMALL_FILE_SHARE, ENOUGH_TO_SCORE = 0.2, 250
MAX_HELD_OUT_SHARE = 0.25
MAX_HELD_OUT_QUESTIONS = 3000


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
            parts = example.question, str(bounds), example.context, example.article, ""
            digest.update("\0".join(parts).encode(errors="replace"))
        digest.update(b"\1")
    return digest.hexdigest()


def hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Split into (train, held out), each in the given order.

    Whole articles are held out, so that the score is for unseen text. Where the articles are
    too large or too small for that, whole passages are, and failing that single questions.
    """
    if len(examples) < 2:
        raise PyqaError(
            f"cannot hold out any of {len(examples)} training question(s); "
            "add more, or give a dev file with --dev"
        )
    limit = max(1, min(MAX_HELD_OUT_QUESTIONS, int(MAX_HELD_OUT_SHARE * len(examples))))
    share = max(HELD_OUT_SHARE, min(SMALL_FILE_SHARE, ENOUGH_TO_SCORE / len(examples)))
    least = min(MAX_HELD_OUT_QUESTIONS, share * len(examples)) / 4
    for unit in ("article", "context", "id"):
        group_of = attrgetter(unit)
        sizes = Counter(map(group_of, examples))
        chosen = _choose_groups(sizes, share, limit, seed)
        if chosen and sum(sizes[group] for group in chosen) >= least:
            return (
                [example for example in examples if group_of(example) not in chosen],
                [example for example in examples if group_of(example) in chosen],
            )
    raise PyqaError("cannot hold out any training question, since their ids are not distinct")


def _choose_groups(sizes: Counter[str], share: float, limit: int, seed: int) -> set[str]:
    """A random share of the groups, with at most `limit` questions in all."""
    wanted = max(1, round(share * len(sizes)))
    chosen: set[str] = set()
    for group in random.Random(seed).sample(list(sizes), len(sizes)):
        if sizes[group] <= limit and len(chosen) < wanted:
            chosen.add(group)
            limit -= sizes[group]
    return chosen
