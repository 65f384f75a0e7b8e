"""Times each interface, with `fast`, on tiny, usual and tenfold inputs, and prints JSON.

python bench/interfaces.py DATA_FOLDER

Inputs are the first questions of SQuAD's training set. Commands include their start-up.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import load
import uvloop

import pyqa
from pyqa.datasets.reading import read_dataset

SIZES = {"tiny": 1, "usual": 5000, "tenfold": 50_000}
HELD_OUT = 500
FAST = "--model", "fast"


def seconds(calls, rounds):
    """Each call's median. They take turns, as the machine's speed drifts."""
    times = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            started = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - started)
    return {name: float(f"{statistics.median(each):.3g}") for name, each in times.items()}


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True)


def post(port, requests):
    results, body = uvloop.run(load.send(port, requests))
    assert all(succeeded for _, succeeded in results), body


def on_one_text(examples, work, port, reader):
    """One question on all the examples' passages."""
    question, documents = examples[0].question, list(dict.fromkeys(e.context for e in examples))
    (file := work / "text.txt").write_text(text := "\n\n".join(documents))
    calls = {
        "answer on documents, top 5": lambda: reader.answer(question, documents, top_k=5),
        "ask": python("-m", "pyqa", "ask", question, file, *FAST),
        "POST /explain": lambda: post(
            port, [load.request("/explain", {"question": question, "context": text})]
        ),
    }
    return seconds(calls, 3) | {"documents": len(documents)}


def write_rows(file, examples):
    rows = [
        {"id": e.id, "question": e.question, "context": e.context, "answer": e.labels[0].text}
        for e in examples
    ]
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def at_size(examples, dev, work, port):
    file, out = write_rows(work / "rows.jsonl", examples), work / "out.jsonl"
    learning = "--init", "fast", "--train", file, "--dev", dev, "--epochs", 1, "--out"
    runs = work / str(len(examples))
    pairs = [{"question": e.question, "context": e.context} for e in examples]
    batches = [
        load.request("/answers", {"questions": pairs[at : at + 5000]})
        for at in range(0, len(pairs), 5000)
    ]
    qa = pyqa.pipeline(model="fast")
    qa(pairs[:100])
    answering = {
        "answer_many": lambda: qa.reader.answer_many([(e.question, e.context) for e in examples]),
        "pipeline": lambda: qa(pairs),
        "POST /answers": lambda: post(port, batches),
        "predict": python("-m", "pyqa", "predict", file, *FAST, "--out", out),
    }
    others = {
        "evaluate": python("-m", "pyqa", "evaluate", file, *FAST),
        "evaluate --predictions": python("-m", "pyqa", "evaluate", file, "--predictions", out),
        "check": python("-m", "pyqa", "check", file),
        "report": python("-m", "pyqa", "report", file, *FAST, "--out", work / "report.html"),
        "train": python("-m", "pyqa", "train", *learning, runs / "train"),
        "tune, one trial": python("-m", "pyqa", "tune", "--trials", 1, *learning, runs / "tune"),
    }
    figures = seconds(answering, 5) | seconds(others, 1)
    return figures | on_one_text(examples[: len(examples) // 5 + 1], work, port, qa.reader)


if __name__ == "__main__":
    examples = read_dataset(Path(sys.argv[1], "squad/train-v1.1.json.gz")).examples
    starts = {
        "import torch": python("-c", "import torch"),
        "ask": python("-m", "pyqa", "ask", "Who won?", "--context", "Ada won.", *FAST),
        "ask, with the default": python("-m", "pyqa", "ask", "Who won?", "--context", "Ada won."),
        "--help": python("-m", "pyqa", "--help"),
    }
    figures = {"start-up": seconds(starts, 5)}
    with tempfile.TemporaryDirectory() as work, load.server() as port:
        dev = write_rows(Path(work, "dev.jsonl"), examples[-HELD_OUT:])
        figures |= {
            name: at_size(examples[:count], dev, Path(work), port) for name, count in SIZES.items()
        }
    print(json.dumps(figures, indent=1))
