"""Runs that are stopped in every way, and then reach the weights of an unbroken one."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import torch

import pyqa
from pyqa.datasets.builtin import SAMPLE_PATH
from pyqa.errors import PyqaError
from pyqa.io import outputs as output_file
from pyqa.training import loop, trainer
from pyqa.training.objective import span_loss
from pyqa.training.run_folder import CHECKPOINT, RunFolder

SETTINGS = {"epochs": 2, "width": 16, "batch_size": 16, "dropout": 0.2, "device": "cpu"}
MODEL_FILES = ["config.json", "model.safetensors", "plan.json", "vocabulary.json"]
SAVED = Path(__file__).with_name("saved")


class Killed(BaseException):
    pass


def model_of(folder):
    has_plan = json.loads((folder / "config.json").read_text())["arch"] in ("fast", "accurate")
    files = [name for name in MODEL_FILES if has_plan or name != "plan.json"]
    assert sorted(os.listdir(folder)) == sorted([*files, "metrics.jsonl", "training.json"])  # noqa: PTH208
    rows = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    scores = [(row["step"], row["f1"]) for row in rows if "f1" in row]
    return scores, [(folder / name).read_bytes() for name in files]


@pytest.fixture
def fit(sample, vectors, tmp_path):
    def fit(name, dev=sample[:60], **settings):
        given = SETTINGS | {"vectors": vectors} if "init" not in settings else {"device": "cpu"}
        return pyqa.fit(sample, dev, out=tmp_path / name, **given | settings)

    return fit


def interrupt_at(monkeypatch, step):
    steps = iter(range(1, 10**6))

    def loss(*given):
        if next(steps) == step:
            signal.raise_signal(signal.SIGINT)
        return span_loss(*given)

    monkeypatch.setattr(trainer, "span_loss", loss)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"arch": "dcn", "pool": 2, "objective": "mixed", "tune_vectors": True},
        {"init": None, "epochs": 3},
    ],
    ids=["fast", "random and sparse", "fine-tuning"],
)
def test_ten_steps_and_then_the_rest(fit, settings, small_model, monkeypatch, tmp_path):
    settings = settings | {"init": small_model} if "init" in settings else settings
    whole = fit("whole", **settings)
    interrupt_at(monkeypatch, 10)
    with pytest.raises(KeyboardInterrupt):
        fit("parts", **settings)
    assert RunFolder(tmp_path / "parts", resume=True).prepare().notes["progress"]["step"] == 10
    assert fit("parts", resume=True, **settings) | {"model": ""} == whole | {"model": ""}
    assert model_of(tmp_path / "parts") == model_of(tmp_path / "whole")


def test_dying_before_each_write_in_turn(fit, sample, monkeypatch, tmp_path):
    """With 200 dev questions, so that calibration must also happen exactly once."""
    dev = [
        {"question": e.question, "context": e.context, "answer": e.labels[0].text}
        for e in sample[:8]
    ]
    settings = {"dev": dev * 25, "arch": "linear", "batch_size": 96}
    fit("whole", **settings)
    monkeypatch.setattr(loop, "_SECONDS_PER_CHECKPOINT", 0)
    monkeypatch.setattr(loop, "_MOST_TIME_ON_CHECKPOINTS", float("inf"))
    fsync = os.fsync
    for last in range(100):
        writes = iter(range(last))

        def dying(descriptor, writes=writes):
            if next(writes, None) is None:
                raise Killed
            fsync(descriptor)

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(output_file.os, "fsync", dying)
            fit(str(last), **settings)
            break
        fit(str(last), resume=True, **settings)
        assert model_of(tmp_path / str(last)) == model_of(tmp_path / "whole")
    assert last > 12


def command(vectors, out, epochs=6):
    settings = SETTINGS | {
        "train": SAMPLE_PATH,
        "vectors": vectors,
        "out": out,
        "epochs": epochs,
        "batch_size": 6,
    }
    return [
        str(x) for name, value in settings.items() for x in (f"--{name.replace('_', '-')}", value)
    ]


def wait_for_lines(process, folder, count):
    log = folder / "metrics.jsonl"
    while not log.exists() or log.read_text().count("\n") < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def test_real_signals_and_a_full_disk(run, vectors, tmp_path):
    run("train", *command(vectors, "whole"))
    parts = tmp_path / "parts"

    def start(**options):
        arguments = [sys.executable, "-m", "pyqa.train", *command(vectors, parts), "--resume"]
        return subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **options)

    for lines, number, status in [
        (1, signal.SIGINT, 130),
        (5, signal.SIGTERM, 143),
        (10, signal.SIGKILL, -9),
    ]:
        with start() as process:
            wait_for_lines(process, parts, lines)
            process.send_signal(number)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode == status
    with start(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    ) as process:
        assert "error: cannot write" in process.stderr.read().splitlines()[-1]
    assert "add --resume" in run("train", *command(vectors, parts), status=1).err
    result = run("train", "--resume", "--out", parts).out
    assert model_of(parts) == model_of(tmp_path / "whole")
    assert run("train", "--resume", "--out", parts).out == result


def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(fit, monkeypatch, tmp_path):
    steps = iter(range(1, 99))
    monkeypatch.setattr(loop, "_SECONDS_PER_CHECKPOINT", 0)
    monkeypatch.setattr(loop, "_MOST_TIME_ON_CHECKPOINTS", float("inf"))
    with (
        monkeypatch.context() as patch,
        pytest.raises(PyqaError, match=r"not finite.*step 14 is sound"),
    ):
        patch.setattr(
            trainer, "span_loss", lambda *x: span_loss(*x) * (1 if next(steps) < 15 else torch.nan)
        )
        fit("run")
    assert pyqa.load(tmp_path / "run")
    assert fit("run", resume=True, learning_rate=0.01)["f1"] > 0


def test_resuming_refuses_another_run(fit, sample, small_model, monkeypatch, tmp_path):
    interrupt_at(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        fit("run")
    before = (tmp_path / "run" / CHECKPOINT).read_bytes()
    for change, cause in [
        ({"epochs": 3}, "epochs 2.0, not 3"),
        ({"dev": sample[:9]}, "other data"),
    ]:
        with pytest.raises(PyqaError, match=cause):
            fit("run", resume=True, **change)
    with (
        output_file.holding(tmp_path / "run"),
        pytest.raises(PyqaError, match="in use by another run"),
    ):
        fit("run", resume=True)
    assert (tmp_path / "run" / CHECKPOINT).read_bytes() == before
    (tmp_path / "run" / CHECKPOINT).write_bytes(before[:-1] + bytes([before[-1] ^ 1]))
    with pytest.raises(PyqaError, match=f"{CHECKPOINT}: .*damaged"):
        fit("run", resume=True)
    shutil.copytree(small_model, tmp_path / "model", ignore=shutil.ignore_patterns("training.json"))
    with pytest.raises(PyqaError, match="not an empty folder"):
        fit("model", resume=True)


def test_a_finished_run_or_a_users_file_is_not_taken_for_the_run(run, fit, sample, tmp_path):
    fit("done", epochs=0.1)
    with pytest.raises(PyqaError, match="finished run on other data"):
        fit("done", sample[:9], epochs=0.1, resume=True)
    for name, value in ("teacher", "fast"), ("learning_rate", 0.5):
        with pytest.raises(PyqaError, match=f"holds a run with {name}"):
            fit("done", epochs=0.1, resume=True, **{name: value})
    error = run("train", "--resume", "--out", "typo", "--seed", 1, status=1).err
    assert "no run to resume" in error
    Path("mine").mkdir()
    shutil.copy(SAMPLE_PATH, "mine/training.json")
    error = run("train", "--train", "mine/training.json", "--out", "mine", "--resume", status=1).err
    assert "not an empty folder" in error


@pytest.mark.parametrize("name", sorted(path.name for path in SAVED.glob("checkpoint-*")))
def test_checkpoints_of_every_format_go_on(name, tmp_path):
    shutil.copytree(SAVED / name, tmp_path / "run")
    rows = [
        {
            "question": f"Who won in {n}?",
            "context": f"Bo lost, and Ada{n} won in {n}.",
            "answer": f"Ada{n}",
        }
        for n in range(16)
    ]
    (tmp_path / "v.txt").write_text("won 1 0\nlost 0 1\n")
    found = pyqa.fit(rows, rows, out=tmp_path / "run", vectors=tmp_path / "v.txt", resume=True)
    assert found["f1"] == pyqa.evaluate(rows, tmp_path / "run")["f1"]
    answer = pyqa.load(tmp_path / "run", device="cpu", precision="float32").answer(
        "Who won?", "Ada1 won.", always_answer=True
    )
    expected = json.loads((SAVED / "answers.json").read_text())["answers"][name]
    assert {a.text: a.score for a in answer} == pytest.approx(expected, rel=1e-2)


def test_a_new_fast_model_that_began_before_layout_goes_on_without_it(fit, tmp_path, monkeypatch):
    older = {"layout": False, "rereading": False}
    fit("unbroken", **older)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at(patch, 5)
        fit("run", **older)
    saved = json.loads((path := tmp_path / "run/training.json").read_text())
    path.write_text(json.dumps({name: x for name, x in saved.items() if name not in older}))
    fit("run", resume=True)
    assert model_of(tmp_path / "run") == model_of(tmp_path / "unbroken")


def test_resuming_from_another_folder_says_what_is_missing(run, monkeypatch):
    shutil.copy(SAMPLE_PATH, "mine.json")
    interrupt_at(monkeypatch, 2)
    run("train", "--init", "fast", "--train", "mine.json", "--out", "run", status=130)
    monkeypatch.chdir("run")
    assert "needs mine.json, which is not" in run("train", "--resume", "--out", ".", status=1).err
