"""Several models as one: the mean of their start and end probabilities."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from pyqa.reader.scorer import (
    Floats,
    Limits,
    Pairs,
    Scorer,
    Session,
    WordLogits,
    batches_of,
    log_sum_exp,
)
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.windows import Window

_BATCH_WORDS = 100_000


class Ensemble:
    """Averages its members' probabilities word by word, so their tokenizers may differ."""

    temperature = 1.0  # Each member's own temperature is applied before averaging.
    folder = None

    def __init__(self, members: Sequence[Scorer], weights: Sequence[int]) -> None:
        self.members, self.weights = members, weights
        self.name = " + ".join(member.name for member in members)
        self.parameters = sum(member.parameters for member in members)
        self.max_answer_words = max(member.max_answer_words for member in members)
        self.threshold = fmean([member.threshold for member in members], weights)

    def open(self, corpus: Corpus, limits: Limits, threads: int) -> "_Session":
        limits = limits._replace(answer=limits.answer or self.max_answer_words)
        return _Session(self, [member.open(corpus, limits, threads) for member in self.members])


def members_of(scorer: Scorer) -> Sequence[Scorer]:
    return scorer.members if isinstance(scorer, Ensemble) else [scorer]


class _Session:
    def __init__(self, ensemble: Ensemble, sessions: list[Session]) -> None:
        self._ensemble, self._sessions = ensemble, sessions

    def windows(self, question: int, passage: int) -> list[Window]:
        """Chooses the windows that all members read: those of the member that needs the most. A tie
        goes to the one with the most overlap."""
        cuts = (session.windows(question, passage) for session in self._sessions)
        return max(cuts, key=lambda cut: (len(cut), sum(w.end - w.start for w in cut)))

    def attention(self, pair: Pairs) -> list[tuple[str, Floats]]:
        return [found for session in self._sessions for found in session.attention(pair)]

    def logits(self, pairs: Pairs) -> Iterator[WordLogits]:
        # Members batch differently, so their sums are kept with the windows laid end to end.
        lengths, ensemble = pairs.windows.length, self._ensemble
        places = Spans.end_to_end(lengths)
        of_words = np.full((lengths.sum(), 2), -np.inf, np.float32)
        of_none = np.full(len(lengths), -np.inf, np.float32)
        for session, member, weight in zip(
            self._sessions, ensemble.members, ensemble.weights, strict=True
        ):
            for batch in session.logits(pairs):
                rows = batch.pairs
                words, none = (
                    x + math.log(weight) for x in _log_probabilities(batch, member.temperature or 1)
                )
                at = places.take(rows).positions()
                is_real = np.arange(words.shape[1]) < lengths[rows, None]
                of_words[at] = np.logaddexp(of_words[at], words[is_real])
                of_none[rows] = np.logaddexp(of_none[rows], none)

        for rows in batches_of(np.argsort(-lengths, kind="stable"), lengths, _BATCH_WORDS):
            is_real = np.arange(lengths[rows[0]]) < lengths[rows, None]
            padded = np.full((2, *is_real.shape), -np.inf, np.float32)
            padded[:, is_real] = of_words[places.take(rows).positions()].T
            start, end = padded
            yield WordLogits(rows, start, end, log_sum_exp(start)[:, 0] - of_none[rows])


def _log_probabilities(batch: WordLogits, temperature: float) -> tuple[Floats, Floats]:
    """Returns the log probabilities of each start and end [B, n, 2], and of no answer [B]. The
    probabilities of the starts and of no answer sum to 1."""
    both = np.stack([batch.start, batch.end], axis=1) / temperature
    both -= log_sum_exp(both)
    both[:, 0] -= np.logaddexp(0, -batch.log_odds)[:, None]
    return both.swapaxes(1, 2), -np.logaddexp(0, batch.log_odds)
