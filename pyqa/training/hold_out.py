"""Setting some training questions aside for scoring."""

import random
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from pyqa.datasets.examples import Example
from pyqa.errors import PyqaError

HELD_OUT_SHARE = 0.05
SMALL_FILE_SHARE, ENOUGH_TO_SCORE = 0.2, 250
MAX_HELD_OUT_SHARE = 0.25
MAX_HELD_OUT_QUESTIONS = 3000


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
