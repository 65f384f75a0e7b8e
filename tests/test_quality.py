"""The bundled readers' scores on model-written everyday questions that they never train on."""

from typing import NamedTuple

import pytest
from held_out import held_out_rows

import pyqa

TEXTS = 150


class Bounds(NamedTuple):
    """Percentages, a few points short of what the reader scores."""

    least_f1: float  # over all the questions, at the reader's own threshold
    least_always_answer_f1: float  # over the answerable ones
    most_wrongly_abstained: float  # of the answerable ones
    least_refused: float  # of the unanswerable ones


BOUNDS = {"fast": Bounds(71, 78.5, 11.5, 66), "accurate": Bounds(76, 82.5, 10, 72)}


@pytest.mark.parametrize("name", BOUNDS)
def test_scores_on_held_out_questions(name):
    scores, bounds = pyqa.evaluate(held_out_rows(0, TEXTS), name), BOUNDS[name]
    print(name, scores)
    assert scores["HasAns_total"] >= 900 and scores["NoAns_total"] >= 300
    assert scores["f1"] >= bounds.least_f1
    assert scores["always_answer_f1"] >= bounds.least_always_answer_f1
    assert scores["wrongly_abstained"] <= bounds.most_wrongly_abstained
    assert scores["NoAns_exact"] >= bounds.least_refused
