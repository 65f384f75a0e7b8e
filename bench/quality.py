"""Measures a reader on text as it comes, and prints the figures as JSON.

python bench/quality.py DATA_FOLDER MODEL [--precision NAME] [--only PART ...]
"""

import argparse
import dataclasses
import functools
import gzip
import json
import random
import sys
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pyqa
from pyqa.datasets.reading import read_dataset
from pyqa.evaluation.abstaining import score_abstaining
from pyqa.evaluation.calibration import calibration_bins, calibration_error, is_right
from pyqa.evaluation.metrics import score_examples
from pyqa.evaluation.predictions import answer_texts, predict_examples
from pyqa.reader.reader import Reader
from pyqa.reader.skimming import Skimming
from pyqa.training.config import TrainConfig
from pyqa.training.loop import train
from pyqa.training.sources import hold_out

HUMAN_SETS = "nq_qed.dev", "tydiqa_english.dev", "qasper.dev", "tatqa.test", "sleepqa.test"
LONG_TEXT_STEP = 10
SPACES = [" ", "  ", "\t", "\xa0", " \r\n", "\u2009"]


class Quality:
    def __init__(self, data, model, precision):
        self.data, self.model, self.reader = data, model, pyqa.load(model, precision=precision)
        self.dev = read_dataset(data / "squad/dev-v1.1.json.gz").examples
        self.paragraphs = defaultdict(dict)
        for example in self.dev:
            self.paragraphs[example.article][example.context] = None
        self.articles = {title: "\n\n".join(texts) for title, texts in self.paragraphs.items()}

    def scores(self, examples, reader=None):
        """As `evaluate` gives them, with the calibration error of the answers that are given."""
        guesses = predict_examples(reader or self.reader, examples)
        given = [(guesses[e.id].answer, e) for e in examples if guesses[e.id].answer]
        bins = calibration_bins((answer.score, is_right(answer.text, e)) for answer, e in given)
        refusals = [guesses[e.id].answer is None for e in examples if not e.labels]
        return (
            score_examples(examples, answer_texts(guesses))
            | score_abstaining(examples, guesses, is_squad2=bool(refusals))
            | ({"calibration_error": calibration_error(bins)} if bins else {})
            | ({"refuses": 100 * fmean(refusals)} if refusals else {})
        )

    def f1(self, examples, reader=None):
        return self.scores(examples, reader)["f1"]

    def changed(self, examples, **changes):
        return [
            dataclasses.replace(e, **{name: change(e) for name, change in changes.items()})
            for e in examples
        ]

    def everyday(self):
        with gzip.open(self.data / "everyday/dev.jsonl.gz") as file:
            rows = list(map(json.loads, file))
        kinds = defaultdict(list)
        for row, example in zip(rows, examples := read_dataset(rows).examples, strict=True):
            kinds[row["kind"]].append(example)
        return self.scores(examples) | {kind: self.f1(some) for kind, some in kinds.items()}

    def human(self):
        sets = {name: read_dataset(self.data / f"public/{name}.jsonl.gz") for name in HUMAN_SETS}
        found = {name: self.scores(dataset.examples) for name, dataset in sets.items()}
        means = {key: fmean(x[key] for x in found.values()) for key in ("f1", "always_answer_f1")}
        return means | {name: scores["f1"] for name, scores in found.items()}

    def squad(self):
        return self.scores(self.dev)

    def abstaining(self):
        choose = random.Random(0).choice

        def other(example):
            return choose([title for title in self.articles if title != example.article])

        cases = {
            "other_paragraph": self.changed(
                self.dev, context=lambda e: choose(list(self.paragraphs[other(e)]))
            ),
            "other_article": self.changed(
                self.dev[::10], context=lambda e: self.articles[other(e)]
            ),
        }
        found = {
            name: self.reader.answer_many((e.question, e.context) for e in examples)
            for name, examples in cases.items()
        }
        return {name: 100 * answers.count([]) / len(answers) for name, answers in found.items()}

    def squad2(self):
        return self.scores(read_dataset(self.data / "squad/dev-v2.0.json.gz").examples)

    def whole_article(self):
        some = self.dev[::LONG_TEXT_STEP]
        whole = self.changed(some, context=lambda e: self.articles[e.article])
        figures = {"paragraph": self.f1(some), "article": self.f1(whole)}
        if isinstance(self.reader.scorer, Skimming):
            figures["without_skimming"] = self.f1(whole, Reader(self.reader.scorer.reader))
        return figures

    def untidy(self):
        choose = random.Random(0).choice

        @functools.cache
        def spaced(text):
            return "".join(choose(SPACES) + word for word in text.split(" "))

        cases = {
            "lower_case": {"question": lambda e: e.question.lower()},
            "capitals": {"question": lambda e: e.question.upper()},
            "no_question_mark": {"question": lambda e: e.question.rstrip("? ")},
            "wrapped": {"context": lambda e: textwrap.fill(e.context, 60, break_on_hyphens=False)},
            "odd_space": {
                "question": lambda e: spaced(e.question),
                "context": lambda e: spaced(e.context),
            },
        }
        return {name: self.f1(self.changed(self.dev, **change)) for name, change in cases.items()}

    @functools.cached_property
    def covid_parts(self):
        """(to learn from, to score): every fourth paper is scored."""
        examples = read_dataset(self.data / "covid-qa.json.gz").examples
        scored = set(list(dict.fromkeys(example.context for example in examples))[::4])
        return [[e for e in examples if (e.context in scored) == part] for part in (False, True)]

    def covid(self):
        return {"questions": len(self.covid_parts[1]), "f1": self.f1(self.covid_parts[1])}

    def whole_covid(self):
        return {"f1": self.f1([*self.covid_parts[0], *self.covid_parts[1]])}

    def fine_tuned(self):
        config = TrainConfig(init=self.model)
        with tempfile.TemporaryDirectory() as out:
            train(config, *hold_out(self.covid_parts[0], config.seed), Path(out))
            return {"f1": self.f1(self.covid_parts[1], pyqa.load(out))}


PARTS = (
    *("everyday", "human", "squad", "abstaining", "squad2", "whole_article", "untidy"),
    *("covid", "whole_covid", "fine_tuned"),
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--precision")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()
    quality, figures = Quality(given.data, given.model, given.precision), {}
    for part in given.only:
        figures[part] = {
            name: round(float(value), 3) for name, value in getattr(quality, part)().items()
        }
        print(part, figures[part], file=sys.stderr)
    print(json.dumps(figures, indent=1))
