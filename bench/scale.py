"""Time and memory of training and predicting on SQuAD, and on ten copies of it, as JSON.

python bench/scale.py DATA_FOLDER [--share SHARE] [--only train|predict]

Both sizes train for the same number of steps: SHARE of an epoch of one copy.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pyqa.datasets.builtin import SAMPLE_PATH
from pyqa.datasets.reading import DatasetParser


def write_copies(source, path, copies):
    """Each copy's passages, questions and titles are its own."""
    with path.open("w") as file:
        for example in DatasetParser(source, streams=True).examples():
            for copy in range(copies):
                row = {
                    "id": f"{example.id}-{copy}",
                    "title": f"{example.article} {copy}",
                    "question": f"{example.question} {copy}",
                    "context": f"{example.context} {copy}",
                    "answer": example.labels[0].text,
                    "answer_start": example.labels[0].start,
                }
                file.write(json.dumps(row) + "\n")
    return path


def run(*arguments):
    started = time.perf_counter()
    command = [sys.executable, "-m", "pyqa", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    assert status == 0
    return {
        "seconds": round(time.perf_counter() - started, 1),
        "megabytes": usage.ru_maxrss // 1024,
    }


def train(data, work, copies, share):
    file, out = (
        write_copies(data / "train-v1.1.json.gz", work / "train.jsonl", copies),
        work / str(copies),
    )
    figures = run(
        "train", "--train", file, "--dev", SAMPLE_PATH, "--epochs", share / copies, "--out", out
    )
    first, *_, last, _ = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    per_step = (last["seconds"] - first["seconds"]) / (last["step"] - first["step"])
    return figures | {"steps": last["step"], "ms_per_step": round(1000 * per_step, 1)}


def predict(data, work, copies, _):
    file = write_copies(data / "dev-v1.1.json.gz", work / "dev.jsonl", copies)
    return run("predict", file, "--model", "fast", "--out", work / "answers.jsonl")


if __name__ == "__main__":
    parts = {"train": train, "predict": predict}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--share", type=float, default=0.2)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        figures = {
            f"{name} x{copies}": parts[name](given.data / "squad", Path(work), copies, given.share)
            for name in given.only
            for copies in (1, 10)
        }
    print(json.dumps(figures, indent=1))
