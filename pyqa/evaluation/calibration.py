"""How closely answers' scores follow their chance of being right."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from pyqa.datasets.examples import Example
from pyqa.evaluation.metrics import match_answer

_BINS = 10
_NEWTON_STEPS, _FLATTEST_SLOPE = 25, 0.1


class Bin(NamedTuple):
    answers: int
    score: float  # their mean
    share_right: float


def is_right(text: str, example: Example) -> bool:
    """Only the first label counts, so that more annotators do not make a reader look too modest."""
    labels = example.labels
    return bool(labels and match_answer(text, [labels[0].text], is_squad2=False).exact)


def calibration_bins(answers: Iterable[tuple[float, bool]]) -> list[Bin]:
    """From each answer's score and whether it is right. Bins are equally wide; none is empty."""
    bins = defaultdict(list)
    for score, right in answers:
        bins[min(int(score * _BINS), _BINS - 1)].append((score, right))
    return [
        Bin(len(pairs), fmean(score for score, _ in pairs), fmean(right for _, right in pairs))
        for _, pairs in sorted(bins.items())
    ]


def calibration_error(bins: Sequence[Bin]) -> float:
    return fmean([abs(b.score - b.share_right) for b in bins], [b.answers for b in bins])


def fit_odds(questions: Iterable[tuple[float, bool]]) -> tuple[float, float]:
    """Platt scaling. From each question's log odds of an answer and whether it has one, gives the
    temperature that should divide such log odds, and the shift that they should then gain."""
    log_odds, has_answer = np.array(list(questions), float).reshape(-1, 2).T
    inputs, weights = np.column_stack([log_odds, np.ones_like(log_odds)]), np.zeros(2)
    for _ in range(_NEWTON_STEPS):  # A weak prior keeps a perfect separation finite.
        p = (1 + np.tanh(inputs @ weights / 2)) / 2
        curvature = (inputs.T * p * (1 - p)) @ inputs + np.eye(2)
        weights -= np.linalg.solve(curvature, inputs.T @ (p - has_answer) + weights - (1, 0))
    return 1 / max(float(weights[0]), _FLATTEST_SLOPE), float(weights[1])
