from types import SimpleNamespace

import pytest

from pyqa.data.examples import Example, Label
from pyqa.errors import PyqaError
from pyqa.evaluation.prediction_files import format_predictions, read_predictions
from pyqa.evaluation.predictions import answer_texts, predict_examples

ANSWER = SimpleNamespace(text="Zoë\u2028won", start=0, end=7, score=0.5)
LABELS = (Label("Zoë", 0),)


class ReluctantReader:
    def answer_many(self, pairs, always_answer):
        return [[ANSWER] if always_answer else [] for _ in pairs]


@pytest.mark.parametrize(
    ("labels", "always_answer", "text"),
    [(LABELS, False, ANSWER.text), ((), False, ""), (None, False, ""), ((), True, ANSWER.text)],
)
def test_abstaining_needs_a_question_without_a_gold_answer(labels, always_answer, text):
    examples = [Example("a", "Who?", "Zoë", LABELS, ""), Example("b", "Who?", "Zoë", labels, "")]
    answers = predict_examples(ReluctantReader(), examples, always_answer)
    assert answer_texts(answers) == {"a": text, "b": text}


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
