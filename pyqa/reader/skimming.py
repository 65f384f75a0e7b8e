"""Letting a quick model skim long text, so that a better one reads only the likeliest windows."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pyqa.nn.layers import Logits
from pyqa.nn.tensors import on
from pyqa.reader.model_scorer import ModelPages, ModelScorer
from pyqa.reader.scorer import Limits, Readings
from pyqa.store.folder import load_model
from pyqa.text.corpus import Corpus
from pyqa.text.windows import Window
from pyqa.text.words import Integers

_WORDS_READ_WHOLE = 1200  # A question with no more text than this is not skimmed.
# Windows are read, likeliest first, until they hold this share of the odds or this many words.
_SHARE_OF_ODDS, _MOST_WORDS = 0.9, 1200


class Skimming:
    """The two models must have one word table. The skimmer is loaded when first needed."""

    def __init__(self, reader: ModelScorer, skimmer_folder: Path) -> None:
        self.reader, self._skimmer_folder = reader, skimmer_folder
        self.name, self.folder, self.model = reader.name, reader.folder, reader.model
        self.hardware, self.max_answer_words = reader.hardware, reader.max_answer_words
        self.temperature, self.threshold = reader.temperature, reader.threshold

    @cached_property
    def skimmer(self) -> ModelScorer:
        model = load_model(self._skimmer_folder, self.model.vocabulary)
        model.words = self.model.words
        return ModelScorer(model, self.hardware)

    def open(self, corpus: Corpus, limits: Limits) -> "_Pages":
        return _Pages(self, self.reader.open(corpus, limits))


class _Pages:
    def __init__(self, scorer: Skimming, pages: ModelPages) -> None:
        self._scorer, self._pages = scorer, pages

    def windows(self, question: int, passage: int) -> list[Window]:
        return self._pages.windows(question, passage)

    def logits(self, readings: Readings) -> Iterator[tuple[Integers, Logits]]:
        """A window that was only skimmed keeps the skimmer's spans, for when many answers are
        wanted, but counts for less than any of its question's windows that were read."""
        questions, lengths = readings.questions, readings.windows.length
        is_long = np.bincount(questions, lengths)[questions] > _WORDS_READ_WHOLE
        is_long &= np.bincount(questions)[questions] > 1
        if not is_long.any():
            yield from self._pages.logits(readings)
            return

        skimmer, log_odds = self._scorer.skimmer, np.zeros(len(questions))
        skimmed = list(_logits_of(self._pages.read_by(skimmer.model), readings, is_long))
        for rows, logits in skimmed:
            log_odds[rows] = logits.log_odds().cpu().numpy()
        is_read = ~is_long
        is_read[is_long] = likeliest(questions[is_long], log_odds[is_long], lengths[is_long])

        ceilings = np.full(questions.max() + 1, np.inf, np.float32)
        for rows, logits in _logits_of(self._pages, readings, is_read):
            np.minimum.at(ceilings, questions[rows], logits.log_odds().cpu().numpy() - 1)
            yield rows, logits
        scale, device = self._scorer.temperature / skimmer.temperature, skimmer.hardware.device
        for rows, logits in skimmed:
            if len(kept := np.flatnonzero(~is_read[rows])):
                rows, at = rows[kept], on(device, kept)
                odds = torch.minimum(logits.log_odds()[at], on(device, ceilings[questions[rows]]))
                start, end = logits.start[at] * scale, logits.end[at] * scale
                yield rows, Logits(start, end, start.logsumexp(1) - odds)


def likeliest(questions: Integers, log_odds: NDArray, lengths: Integers) -> NDArray[np.bool]:
    """Which windows to read: at least one for each question. `questions` must be in order."""
    is_chosen = np.zeros(len(questions), np.bool)
    bounds = np.flatnonzero(np.diff(questions, prepend=-1, append=-1))
    for first, last in pairwise(bounds.tolist()):
        order = first + np.argsort(-log_odds[first:last], kind="stable")
        odds = np.exp(log_odds[order] - log_odds[order[0]]).cumsum()
        enough = odds.searchsorted(_SHARE_OF_ODDS * odds[-1]) + 1
        affordable = lengths[order].cumsum().searchsorted(_MOST_WORDS, "right")
        is_chosen[order[: max(1, min(enough, affordable))]] = True
    return is_chosen


def _logits_of(
    pages: ModelPages, readings: Readings, is_wanted: NDArray[np.bool]
) -> Iterator[tuple[Integers, Logits]]:
    """Those of some readings, with their numbers among all. Attention would hold much memory."""
    numbers = np.flatnonzero(is_wanted)
    some = Readings(
        readings.questions[numbers], readings.windows.take(numbers), readings.owned[numbers]
    )
    for rows, logits in pages.logits(some):
        yield numbers[rows], logits._replace(attention=None)
