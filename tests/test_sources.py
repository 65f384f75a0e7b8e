"""Training on several files."""

import json

import numpy as np
import pytest

import pyqa
from pyqa.errors import PyqaError
from pyqa.training.sources import Sources


@pytest.fixture
def files(sample, tmp_path):
    """Both number their questions from 1."""
    paths = tmp_path / "a.jsonl", tmp_path / "b.jsonl"
    for path, examples in zip(paths, (sample[:100], sample[100:]), strict=True):
        rows = (
            {"question": e.question, "context": e.context, "answer": e.labels[0].text}
            for e in examples
        )
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return paths


def test_each_file_keeps_its_questions_weight_and_teacher(files):
    parts = Sources(list(files), weights=[0.5, 3], teacher_on=files[1]).read(seed=0)
    examples = [*parts[0], *parts[1]]
    assert len({e.id for e in examples}) == 160
    settings = sorted((e.weight, e.is_taught) for e in examples)
    assert settings == [(0.5, False)] * 100 + [(3, True)] * 60


def test_weights_set_the_number_of_steps_and_are_resumed(run, files, tmp_path):
    given = "--train", files[0], "--weight", 0.5, "--train", files[1], "--weight", 2.5
    given += "--dev", files[0], "--init", "fast", "--epochs", 1, "--batch-size", 20
    given += "--negatives", 0, "--out", "run"
    result = json.loads(run("train", *given).out)
    last = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-1])
    assert last["step"] == (50 + 150) / 20
    assert json.loads(run("train", *given, "--resume").out) == result
    changed = [3 if x == 2.5 else x for x in given]
    assert "other data" in run("train", *changed, "--resume", status=1).err


def test_numpy_weights_are_saved_as_numbers(files):
    saved = Sources(list(files), weights=[np.float32(0.5), np.int64(2)]).as_saved()
    assert json.loads(json.dumps(saved))["weights"] == [0.5, 2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": [1]}, "one weight for each of the 2"),
        ({"weights": 2}, "one weight for each"),
        *(({"weights": [1, x]}, "a weight is above 0") for x in (0, -1, float("nan"), "2", 1e9)),
        ({"teacher_on": "a.jsonl"}, "needs --teacher"),
        ({"teacher_on": "other.jsonl", "teacher": "fast"}, "that --train names too"),
    ],
)
def test_bad_weights_and_names_are_refused(files, tmp_path, options, cause):
    with pytest.raises(PyqaError, match=cause):
        pyqa.fit(list(files), init="fast", out=tmp_path / "run", **options)
