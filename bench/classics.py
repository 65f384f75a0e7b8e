"""Trains the classic readers and their ablations on SQuAD, and prints their dev scores as JSON.

python bench/classics.py DATA_FOLDER RUNS_FOLDER [--glove FOLDER] [--only NAME ...]

A run that is already in RUNS_FOLDER is not repeated.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np

import pyqa
from pyqa.datasets.reading import read_dataset
from pyqa.evaluation.metrics import score_examples
from pyqa.text.words import split_words

ARCHITECTURES = ["linear", "attentive", "impatient", "mix", "coattention", "dcn", "bidaf"]
ONE_EPOCH = {
    "attentive-1": "--arch attentive",
    "attentive-positional": "--arch attentive --positional-head",
    "coattention-1": "--arch coattention",
    "attentive-shared": "--arch attentive --encoders shared",
    "coattention-no-attention": "--arch coattention --no-attention",
    "coattention-no-sentinels": "--arch coattention --no-sentinels",
    "bidaf-1": "--arch bidaf",
    "bidaf-no-product": "--arch bidaf --no-product-term",
    "fast-1": "",
    "fast-mixed": "--objective mixed",
    "fast-glove-100": "--vectors glove.6B.100d.txt",
    "fast-glove-300": "--vectors glove.840B.300d.txt",
}
RUNS = {arch: f"--arch {arch}" for arch in ARCHITECTURES}
RUNS |= {name: f"--epochs 1 {flags}" for name, flags in ONE_EPOCH.items()}
ENSEMBLES = ["attentive+mix", "attentive+mix+mix+mix+mix", "coattention+bidaf"]
SEARCHED = "coattention-1"


class Classics:
    def __init__(self, data, runs, glove):
        self.files = [data.absolute() / f"squad/{part}-v1.1.json.gz" for part in ("train", "dev")]
        self.runs, self.glove, self.dev = (
            runs.absolute(),
            glove,
            read_dataset(self.files[1]).examples,
        )

    def trained(self, name):
        """The folder, and the processor time of the whole command, on one thread."""
        folder, timing = self.runs / name, self.runs / f"{name}.seconds"
        if not timing.exists():
            files = ["--train", self.files[0], "--dev", self.files[1], "--out", folder]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(
                [sys.executable, "-m", "pyqa.train", *files, "--keep-last", *RUNS[name].split()],
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                cwd=self.glove if "glove" in name else None,
                stdout=sys.stderr,
                check=True,
            )
            timing.write_text(str(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before))
        return folder, float(timing.read_text())

    def reader(self, *names):
        return pyqa.load([self.trained(name)[0] for name in names])

    def run(self, name):
        """The last epoch's scores, from before the temperature was fitted."""
        folder, seconds = self.trained(name)
        last = json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])
        return {"exact_match": last["exact_match"], "f1": last["f1"], "minutes": seconds / 60}

    def searches(self):
        """One model's logits, decoded three ways, with no cap on length and no pooling."""
        texts = {"exact": {}, "end first": {}, "independent": {}}
        rankings = self.reader(SEARCHED).rank((e.question, e.context) for e in self.dev)
        for example, ranking in zip(self.dev, rankings, strict=True):
            start, end = ranking.word_logits()
            _, starts, ends = split_words(example.context)
            lasts = (np.maximum.accumulate(start) + end).argmax(), end.argmax()
            spans = [(start[: last + 1].argmax(), last) for last in lasts]
            for found, (first, last) in zip(
                texts.values(), [*spans, (start.argmax(), end.argmax())], strict=True
            ):
                found[example.id] = example.context[starts[first] : ends[last]]
        return {
            name: score_examples(self.dev, found)
            | {
                "differ": 100 * np.mean([found[id_] != texts["exact"][id_] for id_ in found]),
                "empty": 100 * np.mean([not text for text in found.values()]),
            }
            for name, found in texts.items()
        }

    def measure(self, name):
        if name in RUNS:
            return {name: self.run(name)}
        if name in ENSEMBLES:
            return {name: pyqa.evaluate(self.dev, self.reader(*name.split("+")))}
        return self.searches()


if __name__ == "__main__":
    names = [*RUNS, *ENSEMBLES, "searches"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--glove", type=Path, default=Path(), help="holds the two GloVe files")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    given = parser.parse_args()
    classics, figures = Classics(given.data, given.runs, given.glove), {}
    for name in given.only:
        for row, values in classics.measure(name).items():
            figures[row] = {key: round(float(value), 2) for key, value in values.items()}
    print(json.dumps(figures, indent=1))
