"""Measures how abstaining affects a reader's score, and finds the best threshold."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from pyqa.datasets.examples import Example
from pyqa.evaluation.metrics import match_answer
from pyqa.reader.answer import Answer


class Guess(NamedTuple):
    """A reader's best answer to one question, and whether it passed the threshold."""

    best: Answer | None  # None only for a text without words
    confidence: float  # what the threshold is compared with
    is_given: bool

    @property
    def answer(self) -> Answer | None:
        """The best answer, or None if the reader abstains."""
        return self.best if self.is_given else None


def score_abstaining(
    examples: Sequence[Example], guesses: Mapping[str, Guess], is_squad2: bool
) -> dict[str, float]:
    """Returns the metrics of abstaining, with F1 and rates as percentages.

    `always_answer_f1` and `wrongly_abstained` are over the answerable questions. `best_f1` is over
    all the questions, at `best_threshold`.
    """
    answerable, if_silent = [], 0.0
    gains: dict[float, float] = defaultdict(float)  # from answering, by confidence
    for example in examples:
        (best, confidence, is_given), golds = guesses[example.id], example.gold_texts
        silent = match_answer("", golds, is_squad2).f1
        answered = match_answer(best.text, golds, is_squad2).f1 if best else silent
        if_silent += silent
        gains[confidence] += answered - silent
        if example.labels:
            answerable.append((answered, not is_given))

    confidences = sorted(gains, reverse=True)
    totals = list(accumulate((gains[level] for level in confidences), initial=if_silent))
    count = max(reversed(range(len(totals))), key=totals.__getitem__)
    bounds = [1.0, *confidences, 0.0]
    metrics = {}
    if answerable:
        metrics["always_answer_f1"] = 100 * fmean(f1 for f1, _ in answerable)
        metrics["wrongly_abstained"] = 100 * fmean(abstained for _, abstained in answerable)
    return metrics | {
        "best_f1": 100 * totals[count] / len(examples),
        "best_threshold": _short_number(low=bounds[count + 1], high=bounds[count]),
    }


def _short_number(low: float, high: float) -> float:
    """Returns a number with few digits, from `low` up to but not including `high`."""
    shortened = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 17))
    return low and next((number for number in shortened if low <= number < high), low)
