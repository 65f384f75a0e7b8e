"""Letting a quick model skim long text, so that a better one reads only the likeliest windows."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pyqa.reader.model_scorer import ModelScorer, ModelSession
from pyqa.reader.scorer import Floats, Limits, Pairs, WordLogits
from pyqa.text.corpus import Corpus
from pyqa.text.windows import Window
from pyqa.text.words import Integers

_WORDS_READ_WHOLE = 1200  # A question with no more text than this is not skimmed.
# Windows are read, likeliest first, until they hold this share of the odds or this many words.
_SHARE_OF_ODDS, _MOST_WORDS = 0.9, 1200


class Skimming:
    """A scorer that lets a quick model choose which windows of a long text the main model reads.

    The two must share a word table. The quick one is loaded when first needed."""

    def __init__(self, reader: ModelScorer, load_skimmer: Callable[[], ModelScorer]) -> None:
        self.reader, self._load_skimmer = reader, load_skimmer
        self.name, self.folder = reader.name, reader.folder
        self.parameters, self.max_answer_words = reader.parameters, reader.max_answer_words
        self.temperature, self.threshold = reader.temperature, reader.threshold

    @cached_property
    def skimmer(self) -> ModelScorer:
        return self._load_skimmer()

    def open(self, corpus: Corpus, limits: Limits, threads: int) -> "_Session":
        return _Session(self, self.reader.open(corpus, limits, threads))


class _Session:
    def __init__(self, scorer: Skimming, session: ModelSession) -> None:
        self._scorer, self._session = scorer, session

    def windows(self, question: int, passage: int) -> list[Window]:
        return self._session.windows(question, passage)

    def attention(self, pair: Pairs) -> list[tuple[str, Floats]]:
        return self._session.attention(pair)

    def logits(self, pairs: Pairs) -> Iterator[WordLogits]:
        questions = pairs.questions
        is_long = np.bincount(questions, pairs.windows.length)[questions] > _WORDS_READ_WHOLE
        is_long &= np.bincount(questions)[questions] > 1
        if not is_long.any():
            return self._session.logits(pairs)
        skimmed = _logits_of(self._session.read_by(self._scorer.skimmer), pairs, is_long)
        return self._after_skimming(pairs, is_long, skimmed)

    def _after_skimming(
        self, pairs: Pairs, is_long: NDArray[np.bool], batches: Iterator[WordLogits]
    ) -> Iterator[WordLogits]:
        """Reads the likeliest windows with the main model, and yields logits for all the windows.

        The others keep the skimmer's logits, for when many answers are wanted, but with lower odds
        than any of their question's windows that were read."""
        questions, lengths = pairs.questions, pairs.windows.length
        skimmed, log_odds = [], np.zeros(len(questions))
        for batch in batches:
            skimmed.append(batch)
            log_odds[batch.pairs] = batch.log_odds
        is_read = ~is_long
        is_read[is_long] = likeliest(questions[is_long], log_odds[is_long], lengths[is_long])

        ceilings = np.full(questions.max() + 1, np.inf, np.float32)
        for batch in _logits_of(self._session, pairs, is_read):
            np.minimum.at(ceilings, questions[batch.pairs], batch.log_odds - 1)
            yield batch
        scale = self._scorer.temperature / self._scorer.skimmer.temperature
        for batch in skimmed:
            rows, start, end, odds = WordLogits._make(part[~is_read[batch.pairs]] for part in batch)
            if len(rows):
                yield WordLogits(
                    rows, start * scale, end * scale, np.minimum(odds, ceilings[questions[rows]])
                )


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
    session: ModelSession, pairs: Pairs, is_wanted: NDArray[np.bool]
) -> Iterator[WordLogits]:
    """Yields the logits of the wanted pairs, numbered by their positions in `pairs`."""
    numbers = np.flatnonzero(is_wanted)
    return (x._replace(pairs=numbers[x.pairs]) for x in session.logits(pairs.take(numbers)))
