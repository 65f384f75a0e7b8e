"""Damaged input gives a sound result or a PyqaError, and nothing else."""

import gzip
import json
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from test_formats import FORMS
from test_squad import TEXT

import pyqa
from pyqa.datasets.reading import read_dataset
from pyqa.datasets.survey import survey
from pyqa.errors import PyqaError
from pyqa.nn.vectors import read_vectors

ROUNDS = int(os.environ.get("PYQA_FUZZ_ROUNDS", "60"))
SCRAPS = [
    b"null",
    b"[]",
    b"{}",
    b"-1",
    b"1e999",
    b"9" * 30,
    b"true",
    b'""',
    b'"',
    b"\0",
    b"\n",
    b"\xff",
]
VALUES = [None, [], {}, [[]], [{}], -1, 0, 3, 1.5, 10**30, True, "", "x", "\ud800", {"text": 1}]


def damaged(content, choose):
    for _ in range(choose.randint(1, 3)):
        at, other = (choose.randrange(len(content) + 1) for _ in range(2))
        patch = choose.choice(
            [choose.randbytes(1), choose.choice(SCRAPS), content[other:][:20], b""]
        )
        content = (
            content[:at] + patch + content[at + choose.choice([0, 1, 1, len(patch), 8, 10**9]) :]
        )
    return content


def with_another_value(value, choose):
    if not value or not isinstance(value, dict | list) or choose.random() < 0.1:
        return choose.choice(VALUES)
    key = choose.choice(list(value) if isinstance(value, dict) else range(len(value)))
    (value := value.copy())[key] = with_another_value(value[key], choose)
    return value


def assert_sound_or_refused(source):
    with suppress(PyqaError):
        for example in read_dataset(source, skip_invalid=True).examples:
            assert all(
                example.context[x.start : x.end] == x.text != "" for x in example.labels or ()
            )
    with suppress(PyqaError):
        json.dumps(survey(source))


@pytest.mark.parametrize("name", [*FORMS, "squad.json", "squad.json.gz"])
def test_data_files(name, tmp_path):
    content, choose = FORMS.get(name, TEXT), random.Random(name)
    content = content if isinstance(content, bytes) else content.encode()
    content = gzip.compress(content, mtime=0) if name.endswith(".gz") else content
    for _ in range(ROUNDS):
        (tmp_path / name).write_bytes(damaged(content, choose))
        assert_sound_or_refused(tmp_path / name)


@pytest.mark.parametrize("name", ["rows.jsonl", "flat.jsonl", "mrqa.jsonl", "squad.json"])
def test_any_value_in_any_place(name):
    rows, choose = list(map(json.loads, FORMS.get(name, TEXT).splitlines())), random.Random(name)
    for _ in range(10 * ROUNDS):
        assert_sound_or_refused([with_another_value(row, choose) for row in rows])


def test_vectors(tmp_path):
    choose = random.Random(0)
    for _ in range(10 * ROUNDS):
        (tmp_path / "v.txt").write_bytes(
            damaged("3 2\nthe 1 -2e-1\na b .5 6\nZoë 0 1\n".encode(), choose)
        )
        with suppress(PyqaError):
            words, vectors = read_vectors(tmp_path / "v.txt")
            assert len(words) == len(vectors) and (abs(vectors) < float("inf")).all()


@pytest.mark.parametrize("name", ["config.json", "vocabulary.json", "model.safetensors"])
@pytest.mark.parametrize("kind", ["words", "pieces"])
def test_model_folders(kind, name, small_model, tiny_bert, sample, tmp_path):
    if kind == "words":
        folder = Path(shutil.copytree(small_model, tmp_path / "model"))
    else:
        settings = {"arch": "accurate", "encoder_layers": 1, "width": 8, "epochs": 0.1}
        pyqa.fit(
            sample[:9],
            sample[:2],
            out=(folder := tmp_path / "model"),
            word_table=tiny_bert,
            **settings,
        )
    content, choose = (folder / name).read_bytes(), random.Random(name)
    for number in range(ROUNDS):
        if number % 2 and name.endswith(".json"):
            changed = json.dumps(with_another_value(json.loads(content), choose)).encode()
        else:
            changed = damaged(content[: (head := 3000)], choose) + content[head:]
        (folder / name).write_bytes(changed)
        with suppress(PyqaError):
            assert pyqa.load(folder).answer("Who won?", "Zoë won 北 qzx.", always_answer=True)
