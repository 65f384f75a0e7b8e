"""Measures pyqa's processor time alone and beside a busy neighbour, and prints seconds as JSON.

python bench/guest.py DATA_FOLDER

The neighbours are a second copy of the same job, and one spinning process for each core.
"""

import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyqa
from pyqa.datasets.reading import read_dataset

JOBS = {"fast": 2000, "accurate": 400, "bidaf": 200, "fit": 3000}  # with their questions


def job(data, name, folder):
    examples = read_dataset(Path(data, "squad/train-v1.1.json.gz")).examples[: JOBS[name]]
    if name == "fit":
        importlib.import_module("pyqa.training.run")
        started = time.process_time()
        pyqa.fit(
            rows(examples),
            rows(examples[:20]),
            init="fast",
            epochs=1,
            out=tempfile.mkdtemp(dir=folder),
        )
    else:
        reader = pyqa.load(Path(folder, name) if name == "bidaf" else name)
        started = time.process_time()
        for example in examples:
            reader.answer(example.question, example.context)
    print(time.process_time() - started)


def rows(examples):
    return [
        {"question": e.question, "context": e.context, "answer": e.labels[0].text} for e in examples
    ]


def seconds(arguments, copies=1, spinners=0):
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(spinners)]
    try:
        command = [sys.executable, __file__, *arguments]
        jobs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(copies)]
        return round(max(float(job.communicate()[0]) for job in jobs), 2)
    finally:
        for process in busy:
            process.kill()


def main(data):
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        few = rows(read_dataset(Path(data, "squad/train-v1.1.json.gz")).examples[:50])
        pyqa.fit(few, few, arch="bidaf", epochs=1, out=Path(folder, "bidaf"))  # It runs eagerly.
        for name in JOBS:
            arguments = data, name, folder
            figures[name] = {
                "alone": seconds(arguments),
                "two_copies": seconds(arguments, copies=2),
                "beside_spinners": seconds(arguments, spinners=os.cpu_count()),
            }
            print(name, figures[name], file=sys.stderr)
    print(json.dumps(figures))


if __name__ == "__main__":
    job(*sys.argv[1:]) if sys.argv[2:] else main(sys.argv[1])
