"""Excerpts a passage around its gold and predicted answers, in stretches to highlight."""

from itertools import pairwise
from typing import NamedTuple

from pyqa.evaluation.report.outcomes import Outcome

_MARGIN = 300  # characters on each side of a span


class Stretch(NamedTuple):
    text: str
    is_gold: bool = False
    is_predicted: bool = False


def excerpt(outcome: Outcome) -> list[Stretch]:
    context = outcome.example.context
    gold, predicted = (
        range(span.start, span.end) if span else range(0) for span in (outcome.gold, outcome.answer)
    )
    spans = [span for span in (gold, predicted) if span] or [range(_MARGIN, _MARGIN)]
    shown = [range(max(0, s.start - _MARGIN), min(len(context), s.stop + _MARGIN)) for s in spans]
    cuts = {0, len(context), *(at for s in (gold, predicted, *shown) for at in (s.start, s.stop))}
    return [
        Stretch(context[start:end], start in gold, start in predicted)
        if any(start in part for part in shown)
        else Stretch(" … ")
        for start, end in pairwise(sorted(cuts))
    ]
