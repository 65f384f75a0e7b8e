"""Fine-tuning with the default settings does no harm.

A run that does harm usually saves its starting model, which would pass. So each run here keeps its
last epoch, and is scored on some 1,500 questions that it neither learnt from nor was chosen by.
"""

import json

import pytest
from held_out import held_out_rows

import pyqa

SCORED_TEXTS, TAUGHT_TEXTS = (0, 150), (150, 180)
NOISE = 1  # points of F1; seeds differ by about half of this


@pytest.fixture(scope="module")
def f1_lost():
    """Gives the points that a run lost: at its threshold, or always answering, if that is more."""
    rows = held_out_rows(*SCORED_TEXTS)
    before = pyqa.evaluate(rows, "fast")

    def measure(result):
        after = pyqa.evaluate(rows, result["model"])
        assert result["epoch"] > 0 and after["always_answer_f1"] != before["always_answer_f1"]
        return max(before[name] - after[name] for name in ("f1", "always_answer_f1"))

    return measure


def test_training_without_arguments_does_no_harm(run, f1_lost):
    result = json.loads(run("train", "--keep-last").out)
    assert result["f1"] >= result["before"]["f1"] > 60
    assert f1_lost(result) < NOISE


def test_a_few_hundred_labels_do_no_harm(tmp_path, f1_lost):
    result = pyqa.fit(held_out_rows(*TAUGHT_TEXTS), init="fast", keep_last=True, out=tmp_path)
    assert f1_lost(result) < NOISE


def test_the_learning_rate_of_a_new_model_does_harm_that_shows(tmp_path, f1_lost):
    settings = {"init": "fast", "keep_last": True, "learning_rate": 0.015}
    assert f1_lost(pyqa.fit(held_out_rows(*TAUGHT_TEXTS), out=tmp_path, **settings)) > NOISE
