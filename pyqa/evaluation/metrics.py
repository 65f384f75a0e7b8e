"""SQuAD's official exact match and F1, as percentages."""

import logging
import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from pyqa.datasets.examples import Dataset, Example
from pyqa.errors import PyqaError

log = logging.getLogger("pyqa")

PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
ARTICLES = re.compile(r"\b(?:a|an|the)\b")


class Match(NamedTuple):
    """How well one question was answered, from 0 to 1."""

    exact: float
    f1: float


def score(dataset: Dataset, predictions: Mapping[str, str]) -> dict[str, float]:
    """Returns the metrics of the official script for the dataset's version, under its names."""
    if not dataset.is_squad2:
        return score_examples(dataset.examples, predictions)
    matches = _match_all(dataset.examples, predictions, is_squad2=True)
    pairs = list(zip(dataset.examples, matches, strict=True))
    groups = {
        "": matches,
        "HasAns_": [match for example, match in pairs if example.labels],
        "NoAns_": [match for example, match in pairs if not example.labels],
    }
    metrics: dict[str, float] = {}
    for prefix, group in groups.items():
        if group:
            metrics[f"{prefix}exact"], metrics[f"{prefix}f1"] = _percentages(group)
            metrics[f"{prefix}total"] = len(group)
    return metrics


def score_examples(examples: Sequence[Example], predictions: Mapping[str, str]) -> dict[str, float]:
    """Returns `exact_match` and `f1`, by SQuAD 2.0's rules if any example is unanswerable."""
    if not examples:
        raise PyqaError("there are no questions to score")
    is_squad2 = not all(example.labels for example in examples)
    exact, f1 = _percentages(_match_all(examples, predictions, is_squad2))
    return {"exact_match": exact, "f1": f1}


def normalized_words(text: str) -> list[str]:
    return ARTICLES.sub(" ", PUNCTUATION.sub("", text.lower())).split()


def match_answer(prediction: str, gold_texts: Sequence[str], is_squad2: bool) -> Match:
    """Scores a prediction against the gold answer that suits it best."""
    predicted = normalized_words(prediction)
    golds = [normalized_words(text) for text in set(gold_texts)]
    if is_squad2:
        golds = [gold for gold in golds if gold] or [[]]
    if predicted in golds:
        # In version 1.1, two texts without words are equal, yet have no word in common.
        return Match(1.0, 1.0 if predicted or is_squad2 else 0.0)
    return Match(0.0, max(_word_f1(predicted, gold) for gold in golds))


def _word_f1(predicted: list[str], gold: list[str]) -> float:
    shared = (Counter(predicted) & Counter(gold)).total()
    return 2 * shared / (len(predicted) + len(gold))


def _match_all(
    examples: Sequence[Example], predictions: Mapping[str, str], is_squad2: bool
) -> list[Match]:
    if missing := sum(example.id not in predictions for example in examples):
        log.warning("%d of %d questions have no prediction and score 0", missing, len(examples))
    return [
        match_answer(predictions[e.id], e.gold_texts, is_squad2)
        if e.id in predictions
        else Match(0.0, 0.0)
        for e in examples
    ]


def _percentages(matches: Sequence[Match]) -> tuple[float, float]:
    return 100 * fmean(m.exact for m in matches), 100 * fmean(m.f1 for m in matches)
