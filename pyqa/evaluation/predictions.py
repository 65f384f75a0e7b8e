"""Answering examples, in one process or shared among several."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from pyqa.data.chunks import chunked
from pyqa.data.examples import Dataset, Example, fingerprint, naming_questions
from pyqa.errors import PyqaError
from pyqa.evaluation.metrics import score
from pyqa.inference.answer import Answer
from pyqa.processes import ALONE, World

if TYPE_CHECKING:  # Scoring a file of predictions must not wait for torch.
    from pyqa.inference.reader import Reader

_SECONDS_PER_LINE = 5


class Tally(NamedTuple):
    questions: int
    answerable: int

    @staticmethod
    def of(examples: Iterable[Example]) -> "Tally":
        counts = Counter(bool(example.labels) for example in examples)
        return Tally(counts.total(), counts[True])


def predictions(
    reader: "Reader",
    examples: Iterable[Example],
    tally: Tally,
    always_answer: bool,
    world: World = ALONE,
    source: str = "",
) -> Iterator[tuple[str, Answer | None]]:
    """Each example's id and best answer, in order, in every process.

    The reader never abstains if every example has a gold answer.
    """
    count, always_answer = tally.questions, always_answer or tally.answerable == tally.questions
    done, last_line = 0, time.monotonic()
    for block in chunked(examples, lambda e: (e.question, [e.context]), world.size):
        mine = block[world.share(len(block))]
        with naming_questions(mine, source):
            found = reader.answer_many(
                [(e.question, e.context) for e in mine], always_answer=always_answer
            )
        if world.size > 1 and len(set(world.gather((count, fingerprint(block))))) > 1:
            raise PyqaError(f"{source}: the processes did not all read the same questions from it")
        for example, answers in zip(block, chain(*world.gather(found)), strict=True):
            yield example.id, answers[0] if answers else None
        done += len(block)
        if done < count and time.monotonic() - last_line >= _SECONDS_PER_LINE:
            last_line = time.monotonic()
            logging.getLogger("pyqa").info("Answered %d of %d questions", done, count)


def predict_examples(
    reader: "Reader",
    examples: Sequence[Example],
    always_answer: bool = False,
    world: World = ALONE,
    source: str = "",
) -> dict[str, Answer | None]:
    """The best answer by id."""
    return dict(predictions(reader, examples, Tally.of(examples), always_answer, world, source))


def score_reader(
    reader: "Reader", dataset: Dataset, always_answer: bool = False, world: World = ALONE
) -> dict[str, float]:
    answers = predict_examples(reader, dataset.examples, always_answer, world, dataset.name)
    return score(dataset, answer_texts(answers))


def answer_texts(answers: Mapping[str, Answer | None]) -> dict[str, str]:
    """The official form, which the metrics take: no answer is the empty string."""
    return {id_: answer.text if answer else "" for id_, answer in answers.items()}
