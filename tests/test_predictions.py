from dataclasses import replace
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyqa
from pyqa import Answer
from pyqa.datasets.examples import Example, Label
from pyqa.errors import PyqaError
from pyqa.evaluation.abstaining import Guess, score_abstaining
from pyqa.evaluation.calibration import fit_odds
from pyqa.evaluation.metrics import score_examples
from pyqa.evaluation.prediction_files import format_predictions, read_predictions
from pyqa.evaluation.predictions import answer_texts, predict_examples

ANSWER = SimpleNamespace(text="Zoë\u2028won", start=0, end=7, score=0.5)
LABELS = (Label("Zoë", 0),)


def test_labels_change_no_prediction(sample):
    reader = pyqa.load("fast")
    # Every other question gets another article's passage, where it should find nothing.
    mixed = [replace(e, context=sample[at - at % 2 * 80].context) for at, e in enumerate(sample)]
    given = reader.answer_many((e.question, e.context) for e in mixed)
    expected = {e.id: x[0].text if x else "" for e, x in zip(mixed, given, strict=True)}
    assert 50 < list(expected.values()).count("") < 110
    for labels in (LABELS, (), None):
        examples = [replace(e, labels=labels) for e in mixed]
        assert answer_texts(predict_examples(reader, examples)) == expected
    assert "" not in answer_texts(predict_examples(reader, mixed, always_answer=True)).values()


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.floats(1e-9, 1)), min_size=1))
def test_the_best_threshold_gives_the_best_f1(questions):
    examples = [
        Example(str(at), "Who?", "Zoë", LABELS * has_answer, "")
        for at, (has_answer, _, _) in enumerate(questions)
    ]

    def guesses(threshold):
        return {
            str(at): Guess(Answer("Zoë" if is_right else "Bo", 0, 3, p), p, p > threshold)
            for at, (_, is_right, p) in enumerate(questions)
        }

    def f1(threshold):
        return score_examples(examples, answer_texts(guesses(threshold)))["f1"]

    found = score_abstaining(examples, guesses(0.5), is_squad2=True)
    best = max(map(f1, [0, *(p for _, _, p in questions)]))
    assert found["best_f1"] == pytest.approx(best) == f1(found["best_threshold"])
    if answerable := [(is_right, p) for has_answer, is_right, p in questions if has_answer]:
        assert found["always_answer_f1"] == pytest.approx(100 * fmean(x for x, _ in answerable))
        abstained = fmean(p <= 0.5 for _, p in answerable)
        assert found["wrongly_abstained"] == pytest.approx(100 * abstained)


def test_platt_scaling_finds_the_true_odds():
    random = np.random.default_rng(0)
    log_odds = random.normal(2, 6, 20_000)
    has_answer = random.logistic(size=len(log_odds)) < log_odds / 2.5 + 0.7
    assert fit_odds(zip(log_odds, has_answer, strict=True)) == pytest.approx((2.5, 0.7), abs=0.1)
    assert np.isfinite(fit_odds([(30, True), (-30, False)] * 100)).all()


@pytest.mark.parametrize("name", ["out.json", "out.jsonl"])
def test_both_formats_are_read_back(tmp_path, name):
    path = tmp_path / name
    path.write_bytes("".join(format_predictions([("a", ANSWER), ("b", None)], path)).encode())
    for _ in range(2):  # The content decides the format.
        assert read_predictions(path) == {"a": ANSWER.text, "b": ""}
        path = path.rename(tmp_path / ("x.json" if name == "out.jsonl" else "x.jsonl"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("out.json", '["Ada"]', "found a list, but predictions look like"),
        ("out.json", '{"a": null}', "'a' is null, but"),
        ("out.jsonl", "\n", "the file is empty"),
        ("out.jsonl", '\n{"id": "a"}', "line 2: 'text' is missing"),
        ("out.jsonl", '{"id": 7, "text": ""}\n{"id": "7", "text": ""}', "line 2: an earlier line"),
        ("out.jsonl", '{"id": 7, "text": ""}\n{"id": 8, "te', "the JSON is cut off after line 2"),
    ],
)
def test_errors_name_the_file_place_and_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(PyqaError, match=f"{name}: {message}"):
        read_predictions(tmp_path / name)
