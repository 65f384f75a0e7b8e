"""Measures and fits calibration: how well scores match the chance of being right."""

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
    """Whether the text matches the first label exactly.

    Other labels are ignored, or data with more labels would make a reader look underconfident.
    """
    labels = example.labels
    return bool(labels and match_answer(text, [labels[0].text], is_squad2=False).exact)


def calibration_bins(answers: Iterable[tuple[float, bool]]) -> list[Bin]:
    """Groups (score, is right) pairs into bins of equal width, leaving out empty bins."""
    bins = defaultdict(list)
    for score, right in answers:
        bins[min(int(score * _BINS), _BINS - 1)].append((score, right))
    return [
        Bin(len(pairs), fmean(score for score, _ in pairs), fmean(right for _, right in pairs))
        for _, pairs in sorted(bins.items())
    ]


def calibration_error(bins: Sequence[Bin]) -> float:
    """Returns the expected calibration error."""
    return fmean([abs(b.score - b.share_right) for b in bins], [b.answers for b in bins])


def fit_odds(questions: Iterable[tuple[float, bool]]) -> tuple[float, float]:
    """Fits Platt scaling to (log odds of an answer, has an answer) pairs.

    Returns `temperature` and `shift`, for calibrated log odds of `log_odds / temperature + shift`.
    """
    log_odds, has_answer = np.array(list(questions), float).reshape(-1, 2).T
    inputs, weights = np.column_stack([log_odds, np.ones_like(log_odds)]), np.zeros(2)
    for _ in range(_NEWTON_STEPS):  # A weak prior keeps a perfect separation finite.
        p = (1 + np.tanh(inputs @ weights / 2)) / 2
        curvature = (inputs.T * p * (1 - p)) @ inputs + np.eye(2)
        weights -= np.linalg.solve(curvature, inputs.T @ (p - has_answer) + weights - (1, 0))
    return 1 / max(float(weights[0]), _FLATTEST_SLOPE), float(weights[1])
