"""Answering examples, in one process or shared among several."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from pyqa.datasets.examples import Dataset, Example, fingerprint, naming_questions
from pyqa.errors import PyqaError
from pyqa.evaluation.abstaining import Guess, score_abstaining
from pyqa.evaluation.metrics import score
from pyqa.processes import ALONE, World
from pyqa.text.chunks import chunked

if TYPE_CHECKING:  # Scoring a file of predictions must not wait for torch.
    from pyqa.reader.reader import Reader

_SECONDS_PER_LINE = 5


def guesses(
    reader: "Reader",
    examples: Iterable[Example],
    count: int,
    always_answer: bool = False,
    world: World = ALONE,
    source: str = "",
) -> Iterator[tuple[str, Guess]]:
    """Yields each example's id and guess, in order.

    The processes share the work, and each yields every result. `count` is the number of examples.
    """
    threshold = 0 if always_answer else None
    done, last_line = 0, time.monotonic()
    for block in chunked(examples, lambda e: (e.question, [e.context]), world.size):
        mine = block[world.share(len(block))]
        with naming_questions(mine, source):
            found = [
                Guess(next(iter(x.answers(1)), None), x.confidence(), x.has_answer(threshold))
                for x in reader.rank((e.question, e.context) for e in mine)
            ]
        if world.size > 1 and len(set(world.gather((count, fingerprint(block))))) > 1:
            raise PyqaError(f"{source}: the processes did not all read the same questions from it")
        yield from zip((e.id for e in block), chain(*world.gather(found)), strict=True)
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
) -> dict[str, Guess]:
    """Returns the reader's guess for each example, by id."""
    return dict(guesses(reader, examples, len(examples), always_answer, world, source))


def score_reader(
    reader: "Reader", dataset: Dataset, always_answer: bool = False, world: World = ALONE
) -> dict[str, float]:
    found = predict_examples(reader, dataset.examples, always_answer, world, dataset.name)
    official = score(dataset, answer_texts(found))
    return official | score_abstaining(dataset.examples, found, dataset.is_squad2)


def answer_texts(found: Mapping[str, Guess]) -> dict[str, str]:
    """Returns answer texts by id, as the official metrics take them: "" for no answer."""
    return {id_: guess.answer.text if guess.answer else "" for id_, guess in found.items()}
