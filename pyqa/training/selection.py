"""Scores each epoch on the dev questions, and chooses the one to keep."""

import logging
import math
from collections.abc import Sequence
from typing import Any

from pyqa.datasets.examples import Example
from pyqa.processes import ALONE
from pyqa.training.trainer import Trainer
from pyqa.training.validation import calibrate, snapshot, validate

log = logging.getLogger("pyqa")

_FEWEST_TO_CHOOSE_BY = 50  # With fewer dev questions, the best epoch is mostly luck.
_F1_BY_LUCK = 30  # the typical difference in one question's F1 between equally good models


class Selection:
    """Keeps the best model so far.

    `scores`: that model's dev metrics. `before`: those before fine-tuning.
    """

    def __init__(self, trainer: Trainer, examples: Sequence[Example]) -> None:
        self._trainer, self._examples = trainer, examples
        self.model = trainer.starting_model
        self.scores: dict[str, Any] = {"f1": -1.0}
        self.before: dict[str, Any] = {}

    def evaluate(self, epoch: int) -> dict[str, Any]:
        """Scores the current model, and keeps it if it is the best. Epoch 0 is the start."""
        trainer = self._trainer
        latest = snapshot(trainer.model) if epoch else self.model
        found = validate(latest, trainer.hardware, self._examples, trainer.world)
        name = f"Epoch {epoch}" if epoch else "Before fine-tuning"
        log.info("%s: %s", name, _summary(found))
        self.before = self.before if epoch else found
        least = self.scores["f1"]
        if len(self._examples) < _FEWEST_TO_CHOOSE_BY:
            least = self.before.get("f1", 0) - _F1_BY_LUCK / math.sqrt(len(self._examples))
        scores = {"epoch": epoch, **found}
        if found["f1"] >= least or trainer.config.keep_last:
            self.model, self.scores = latest, scores
        return scores

    def rescore(self) -> None:
        """Scores the best model and the starting one again."""
        trainer = self._trainer
        setting = trainer.hardware, self._examples, trainer.world
        if "epoch" in self.scores:
            self.scores |= validate(self.model, *setting)
        if self.before:
            self.before = validate(trainer.starting_model, *setting)

    def finish(self) -> dict[str, Any]:
        """Calibrates the best model, in this process alone, and returns its scores."""
        hardware, scores = self._trainer.hardware, self.scores
        if scores["epoch"] == 0:
            log.warning("No epoch did as well as the starting model, which is saved unchanged")
        elif calibrate(self.model, hardware, self._examples):
            scores = scores | validate(self.model, hardware, self._examples, ALONE)
        elif len(self._examples) < _FEWEST_TO_CHOOSE_BY:
            log.info(
                "Scores on %d question(s) are rough, so epoch %d is kept as the latest sound one",
                len(self._examples),
                scores["epoch"],
            )
        return scores | ({"before": self.before} if self.before else {})


def _summary(scores: dict[str, float]) -> str:
    text = "exact match {exact_match:.2f}, F1 {f1:.2f}"
    if "wrongly_abstained" in scores:
        text += "; wrongly abstains on {wrongly_abstained:.1f}%"
        text += ", always answering {always_answer_f1:.2f}"
    return (text + "; best F1 {best_f1:.2f} at threshold {best_threshold}").format_map(scores)
