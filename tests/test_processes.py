"""Two local processes under torchrun."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
from test_resume import command, model_of, wait_for_lines

from pyqa.datasets.builtin import SAMPLE_PATH

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds a worker through /proc")


def torchrun(*arguments):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--nproc-per-node",
        "2",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [*launcher, "--local-addr", "127.0.0.1", "-m", *map(str, arguments)], **pipes
    )


def output_of(process):
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    return out


def test_two_processes_take_the_steps_of_one(run, vectors, tmp_path):
    """Batches of three split unevenly, and the word table's gradient is sparse."""
    exact = [
        "--dropout",
        0,
        "--precision",
        "float32",
        "--batch-size",
        3,
        "--negatives",
        0,
        "--tune-vectors",
    ]
    alone = json.loads(run("train", *command(vectors, "one", epochs=0.1), *exact).out)
    shared = json.loads(
        output_of(torchrun("pyqa.train", *command(vectors, "two", epochs=0.1), *exact))
    )
    assert shared["f1"] == pytest.approx(alone["f1"], abs=5)
    one, two = (
        safetensors.torch.load_file(tmp_path / name / "model.safetensors")
        for name in ("one", "two")
    )
    assert all((one[name] - two[name]).norm() <= 0.01 * one[name].norm() + 1e-3 for name in one)


def test_resumes_after_a_worker_is_killed(vectors, tmp_path):
    output_of(torchrun("pyqa.train", *command(vectors, tmp_path / "whole", epochs=3)))
    with torchrun("pyqa.train", *command(vectors, tmp_path / "parts", epochs=3)) as launcher:
        wait_for_lines(launcher, tmp_path / "parts", 4)
        workers = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
        os.kill(int(workers[-1]), signal.SIGKILL)
        launcher.communicate(timeout=100)
    assert launcher.returncode != 0
    output_of(torchrun("pyqa.train", "--resume", "--out", tmp_path / "parts"))
    assert model_of(tmp_path / "parts") == model_of(tmp_path / "whole")


def test_predict_and_evaluate_lose_and_double_nothing(run, tmp_path):
    run("predict", SAMPLE_PATH, "--out", "one.jsonl", "--device", "cpu")
    output_of(torchrun("pyqa", "predict", SAMPLE_PATH, "--out", "two.jsonl", "--device", "cpu"))
    one, two = (
        [json.loads(line) for line in Path(name).read_text().splitlines()]
        for name in ("one.jsonl", "two.jsonl")
    )
    assert two == [row | {"score": pytest.approx(row["score"], rel=1e-3)} for row in one]
    Path("one.csv").write_text("question,context,answer\nWho won?,Ada won.,Ada\n")
    assert output_of(torchrun("pyqa", "evaluate", "one.csv")) == run("evaluate", "one.csv").out


def test_training_leaves_no_thread_of_the_group_behind(run, vectors):
    Path("job.py").write_text(
        "import pathlib, pyqa\n"
        f"pyqa.fit({str(SAMPLE_PATH)!r}, vectors={str(vectors)!r},"
        " width=16, epochs=0.1, device='cpu')\n"
        "print([x.read_text() for x in pathlib.Path('/proc/self/task').glob('*/comm')])\n"
    )
    threads = output_of(torchrun("job"))
    assert threads.count("[") == 2 and "gloo" not in threads
