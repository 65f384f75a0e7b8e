"""Finding each window's likeliest spans in a model's logits."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqa.errors import PyqaError
from pyqa.reader.scorer import Floats, Pairs, Scorer, WordLogits, log_sum_exp
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.values import value_offsets
from pyqa.text.words import Integers
from pyqa_kernels.runtime import best_spans

SPANS_PER_WINDOW = 20
_LEAST_SHARE = 0.25


class Found(NamedTuple):
    """Spans, best first along the last axis. Odds are against the window holding no answer."""

    starts: Integers  # character offsets in the passage, widened to whole values (text/values.py)
    ends: Integers
    log_odds: NDArray[np.floating]  # -inf where a window has no more spans


class Search:
    """Finds the best spans of each pair of a question and a window. `best` holds SPANS_PER_WINDOW
    for each pair, and `total_log_odds` the log odds of all its spans together."""

    def __init__(
        self,
        scorer: Scorer,
        batches: Iterable[WordLogits],
        corpus: Corpus,
        pairs: Pairs,
        longest: int,
    ) -> None:
        self._windows, self._longest = pairs.windows, longest
        self._starts, self._ends = value_offsets(corpus)
        # By pair: each word's log odds as a start, and its log probability as an end.
        self._logits: dict[int, Floats] = {}
        count, reach = len(pairs.owned), max(longest, scorer.max_answer_words)
        spans = np.empty((2, count, SPANS_PER_WINDOW), np.int64)
        log_odds, self.total_log_odds = np.empty(spans.shape[1:]), np.empty(count)
        is_cut = (pairs.owned[:, 1] - pairs.owned[:, 0] < self._windows.length).any()
        for batch in batches:
            rows, lengths = batch.pairs, self._windows.length[batch.pairs]
            both, total = _span_terms(
                batch, pairs.owned[rows] if is_cut else None, scorer.temperature, reach
            )
            best = best_spans(both[:, 0], both[:, 1], lengths, longest, SPANS_PER_WINDOW)
            spans[0, rows], spans[1, rows], log_odds[rows] = best
            self.total_log_odds[rows] = total
            self._logits.update(zip(rows.tolist(), both, strict=True))
        if not np.isfinite(self.total_log_odds + log_odds[:, 0]).all():
            raise PyqaError("the model gave scores that are not numbers: its weights are damaged")
        self.best = self._found(self._windows.first[:, None], spans[0], spans[1], log_odds)

    def more(self, pair: int, count: int, taken: list[tuple[int, int]]) -> Found:
        """Up to `count` of one pair's best spans that overlap none of the `taken` offsets."""
        base, length = self._windows.first[pair], self._windows.length[pair]
        starts, ends = self._starts[base : base + length], self._ends[base : base + length]
        is_free = np.ones(length, np.bool)
        for start, end in taken:
            is_free &= (ends <= start) | (starts >= end)
        edges = np.flatnonzero(np.diff(is_free, prepend=False, append=False))
        if not len(edges):
            return Found(edges, edges, np.empty(0))
        free = Spans(edges[::2], edges[1::2] - edges[::2])
        rows = np.ascontiguousarray(self._logits[pair][:, free.padded()])
        first, last, log_odds = best_spans(rows[0], rows[1], free.length, self._longest, count)
        order = np.argsort(-log_odds, axis=None, kind="stable")[: min(count, (first >= 0).sum())]
        bases = base + free.first[order // count]
        return self._found(bases, first.flat[order], last.flat[order], log_odds.flat[order])

    def word_logits(self, pairs: range) -> Floats:
        """The log odds [2, n] of a start and of an end at each word, merged over the pairs'
        windows. These must all be of one text."""
        first, last = self._windows.first[[pairs[0], pairs[-1]]]
        length = last + self._windows.length[pairs[-1]] - first
        merged = np.full((2, length), -np.inf, np.float32)
        for pair in pairs:
            at, size = self._windows.first[pair] - first, self._windows.length[pair]
            part = self._logits[pair][:, :size] + [[0], [self.total_log_odds[pair]]]
            merged[:, at : at + size] = np.logaddexp(merged[:, at : at + size], part)
        return merged

    def _found(self, base: Integers, first: Integers, last: Integers, log_odds: NDArray) -> Found:
        starts, ends = self._starts, self._ends
        return Found(
            starts[base + np.maximum(first, 0)], ends[base + np.maximum(last, 0)], log_odds
        )


def _span_terms(
    batch: WordLogits, owned: Integers | None, temperature: float | None, longest: int
) -> tuple[Floats, Floats]:
    """Terms [B, 2, n] for a start and an end, whose sum is their span's log odds; and the log odds
    [B] of an answer that starts at an `owned` word, which by default is any."""
    both, total = (
        np.concatenate([batch.start[:, None], batch.end[:, None]], 1),
        batch.log_odds[:, None],
    )
    if owned is not None:
        positions = np.arange(both.shape[2])
        both[:, 0][(positions < owned[:, :1]) | (positions >= owned[:, 1:])] = -np.inf
        total = total + (log_sum_exp(both[:, 0]) - log_sum_exp(batch.start))
    both /= temperature or 1
    both -= log_sum_exp(both)
    both[:, 0] += total if temperature is None else total - _log_share_of_spans(both, longest)
    return both, total[:, 0]


def _log_share_of_spans(log_probabilities: Floats, longest: int) -> Floats:
    """The log probability [B, 1] that an independently drawn start and end form a valid span.

    Span scores are divided by that probability. Otherwise two equally likely answers would score a
    quarter each, losing the rest to pairs of one's start and the other's end. It is floored at
    _LEAST_SHARE, since a lower value means that the likely answer is not a valid span."""
    start, end = np.exp(log_probabilities).swapaxes(0, 1)
    ends_from = end[:, ::-1].cumsum(1)[:, ::-1]
    in_reach = ends_from.copy()
    in_reach[:, :-longest] -= ends_from[:, longest:]
    return np.log(np.maximum(np.vecdot(start, in_reach), _LEAST_SHARE))[:, None]
