"""Scoring a model in training on held-out questions, and calibrating its scores on them."""

import copy
import math
from collections.abc import Sequence
from statistics import fmean

from pyqa.data.examples import Example
from pyqa.evaluation.metrics import match_answer, score_examples
from pyqa.evaluation.predictions import answer_texts, predict_examples
from pyqa.inference.hardware import Hardware
from pyqa.inference.model_scorer import ModelScorer
from pyqa.inference.reader import Reader
from pyqa.models.model import Model

_FEWEST_TO_CALIBRATE, _MOST_TO_CALIBRATE = 200, 3000
_SCORE_PER_LOG_TEMPERATURE = 0.4  # about how fast a reader's mean score falls
_CALIBRATION_STEPS = 3


def snapshot(model: Model) -> Model:
    return copy.deepcopy(model, {id(part): part for part in (model.vocabulary, model.words)})


def validate(model: Model, hardware: Hardware, examples: Sequence[Example]) -> dict[str, float]:
    predictions = predict_examples(Reader(ModelScorer(model, hardware)), examples)
    return score_examples(examples, answer_texts(predictions))


def calibrate(model: Model, hardware: Hardware, examples: Sequence[Example]) -> bool:
    """Sets the temperature at which the best answer's mean score is the share of them that match
    the first label. With too few questions to tell, it does nothing and returns False."""
    if len(examples) < _FEWEST_TO_CALIBRATE:
        return False
    examples = examples[:: -(-len(examples) // _MOST_TO_CALIBRATE)]
    scorer = ModelScorer(model, hardware)
    for _ in range(_CALIBRATION_STEPS):
        answers = predict_examples(Reader(scorer), examples, always_answer=True).values()
        excess = fmean(
            answer.score - _is_right(answer.text, example) if answer else 0
            for answer, example in zip(answers, examples, strict=True)
        )
        scorer.temperature *= math.exp(excess / _SCORE_PER_LOG_TEMPERATURE)
    model.config = model.config.model_copy(update={"temperature": round(scorer.temperature, 4)})
    return True


def _is_right(text: str, example: Example) -> float:
    labels = example.labels
    return match_answer(text, [labels[0].text], is_squad2=False).exact if labels else 0
