"""Scoring a model in training on held-out questions, and calibrating its scores on them."""

import copy
import math
from collections.abc import Sequence
from itertools import repeat
from statistics import fmean

import torch

from pyqa.datasets.examples import Example
from pyqa.evaluation.abstaining import score_abstaining
from pyqa.evaluation.calibration import fit_odds, is_right
from pyqa.evaluation.metrics import score_examples
from pyqa.evaluation.predictions import answer_texts, predict_examples
from pyqa.nn.hardware import Hardware
from pyqa.nn.model import Model
from pyqa.nn.scoring import scorer_of
from pyqa.processes import ALONE, World
from pyqa.reader.ranking import Ranking
from pyqa.reader.reader import Reader

_FEWEST_TO_CALIBRATE, _MOST_TO_CALIBRATE = 200, 3000
_FEWEST_UNANSWERABLE = 100
_SCORE_PER_LOG_TEMPERATURE = 0.4  # roughly how far the mean score falls per unit of log T
_CALIBRATION_STEPS = 3


def snapshot(model: Model) -> Model:
    """Copies the model. The copy shares the vocabulary, and the word table if that is frozen."""
    fixed = [model.vocabulary, *([] if model.words.table.requires_grad else [model.words])]
    return copy.deepcopy(model, {id(part): part for part in fixed})


def _reader(model: Model, hardware: Hardware) -> Reader:
    return Reader(scorer_of(model, hardware), threads=torch.get_num_threads())


def validate(
    model: Model, hardware: Hardware, examples: Sequence[Example], world: World = ALONE
) -> dict[str, float]:
    guesses = predict_examples(_reader(model, hardware), examples, world=world)
    is_squad2 = not all(example.labels for example in examples)
    official = score_examples(examples, answer_texts(guesses))
    return official | score_abstaining(examples, guesses, is_squad2)


def calibrate(model: Model, hardware: Hardware, examples: Sequence[Example]) -> bool:
    """Calibrates the model's scores on held-out examples, and updates its config.

    It sets the temperature so that the best answers' mean score equals the share of them that match
    the first label. With enough unanswerable questions, it also calibrates the odds of an answer.
    With too few answerable ones, it does nothing and returns False."""
    answerable = [example for example in examples if example.labels]
    if len(answerable) < _FEWEST_TO_CALIBRATE:
        return False
    # With unanswerable questions, the temperature calibrates only the choice among spans.
    given_an_answer = len(answerable) < len(examples)
    if len(examples) - len(answerable) >= _FEWEST_UNANSWERABLE:
        _calibrate_odds(model, hardware, examples[:: -(-len(examples) // _MOST_TO_CALIBRATE)])
    answerable = answerable[:: -(-len(answerable) // _MOST_TO_CALIBRATE)]
    scorer = scorer_of(model, hardware)
    for _ in range(_CALIBRATION_STEPS):
        found = Reader(scorer, threads=torch.get_num_threads()).rank(
            (e.question, e.context) for e in answerable
        )
        excess = fmean(map(_excess_score, found, answerable, repeat(given_an_answer)))
        scorer.temperature *= math.exp(excess / _SCORE_PER_LOG_TEMPERATURE)
    model.config = model.config.model_copy(update={"temperature": round(scorer.temperature, 4)})
    return True


def _calibrate_odds(model: Model, hardware: Hardware, examples: Sequence[Example]) -> None:
    """Fits `odds_temperature` and `odds_shift`, so that the predicted probability of an answer
    matches how often there is one."""
    model.config = model.config.model_copy(update={"odds_temperature": 1.0, "odds_shift": 0.0})
    found = _reader(model, hardware).rank((e.question, e.context) for e in examples)
    temperature, shift = fit_odds(
        (ranking.log_odds(), bool(example.labels))
        for ranking, example in zip(found, examples, strict=True)
        if ranking.windows
    )
    fitted = {"odds_temperature": round(temperature, 4), "odds_shift": round(shift, 4)}
    model.config = model.config.model_copy(update=fitted)


def _excess_score(ranking: Ranking, example: Example, given_an_answer: bool) -> float:
    if not (answers := ranking.answers(1)):
        return 0
    whole = max(1 - ranking.no_answer_score(), 1e-9) if given_an_answer else 1
    return answers[0].score / whole - is_right(answers[0].text, example)
