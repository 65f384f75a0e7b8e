"""Running a model over windows of text, and finding each window's likeliest spans."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyqa.errors import PyqaError
from pyqa.nn.tensors import on
from pyqa.reader.scorer import Pages, Readings, Scorer
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.values import value_offsets
from pyqa.text.words import Integers
from pyqa_kernels import best_spans

SPANS_PER_WINDOW = 20
_LEAST_SHARE = 0.25


class Found(NamedTuple):
    """Spans, best first along the last axis. Odds are against the window holding no answer."""

    starts: Integers  # character offsets in the passage, which cut no value
    ends: Integers
    log_odds: NDArray[np.floating]  # -inf where a window has no more spans


class Search:
    """Reads every window once. `best` then holds each one's SPANS_PER_WINDOW best spans, and
    `total_log_odds` the odds of all its spans together."""

    @torch.inference_mode()
    def __init__(
        self, scorer: Scorer, pages: Pages, corpus: Corpus, readings: Readings, longest: int
    ) -> None:
        self._windows, self._longest = readings.windows, longest
        self._starts, self._ends = value_offsets(corpus)
        temperature, reach = scorer.temperature, max(longest, scorer.max_answer_words)
        # By reading: each word's log odds as a start, and its log probability as an end.
        self._logits: dict[int, NDArray[np.float32]] = {}
        count = len(readings.owned)
        spans = np.empty((2, count, SPANS_PER_WINDOW), np.int64)
        log_odds, self.total_log_odds = np.empty(spans.shape[1:]), np.empty(count)
        for rows, logits in pages.logits(readings) if count else ():
            device = logits.start.device
            owned, positions = readings.owned[rows], np.arange(logits.start.shape[1])
            is_owned = on(device, (positions >= owned[:, :1]) & (positions < owned[:, 1:]))
            start = torch.where(is_owned, logits.start - logits.no_answer[:, None], -torch.inf)
            total = start.logsumexp(1, keepdim=True)
            if temperature is None:
                end = logits.end.log_softmax(1)
            else:
                start, end = ((x / temperature).log_softmax(1) for x in (start, logits.end))
                start += total - _log_share_of_spans(start, end, reach)
            lengths = on(device, self._windows.length[rows])
            best = best_spans(start, end, lengths, max_length=longest, top_k=SPANS_PER_WINDOW)
            spans[0, rows], spans[1, rows], log_odds[rows] = (x.cpu().numpy() for x in best)
            self.total_log_odds[rows] = total.cpu().numpy()[:, 0]
            both = torch.stack([start, end], dim=1).cpu().numpy()
            self._logits.update(zip(rows.tolist(), both, strict=True))
        if not np.isfinite(self.total_log_odds + log_odds[:, 0]).all():
            raise PyqaError("the model gave scores that are not numbers: its weights are damaged")
        self.best = self._found(self._windows.first[:, None], spans[0], spans[1], log_odds)

    def more(self, reading: int, count: int, taken: list[tuple[int, int]]) -> Found:
        """Up to `count` of one reading's best spans that overlap none of the `taken` offsets."""
        base, length = self._windows.first[reading], self._windows.length[reading]
        starts, ends = self._starts[base : base + length], self._ends[base : base + length]
        is_free = np.ones(length, np.bool)
        for start, end in taken:
            is_free &= (ends <= start) | (starts >= end)
        edges = np.flatnonzero(np.diff(is_free, prepend=False, append=False))
        if not len(edges):
            return Found(edges, edges, np.empty(0))
        free = Spans(edges[::2], edges[1::2] - edges[::2])
        rows = np.ascontiguousarray(self._logits[reading][:, free.padded()])
        first, last, log_odds = best_spans(
            rows[0], rows[1], free.length, max_length=self._longest, top_k=count
        )
        order = np.argsort(-log_odds, axis=None, kind="stable")[: min(count, (first >= 0).sum())]
        bases = base + free.first[order // count]
        return self._found(bases, first.flat[order], last.flat[order], log_odds.flat[order])

    def word_logits(self, readings: range) -> NDArray[np.float32]:
        """[2, n]: the log odds of a start and of an end at each word of the readings' one text."""
        first, last = self._windows.first[[readings[0], readings[-1]]]
        length = last + self._windows.length[readings[-1]] - first
        merged = np.full((2, length), -np.inf, np.float32)
        for reading in readings:
            at, size = self._windows.first[reading] - first, self._windows.length[reading]
            part = self._logits[reading][:, :size] + [[0], [self.total_log_odds[reading]]]
            merged[:, at : at + size] = np.logaddexp(merged[:, at : at + size], part)
        return merged

    def _found(self, base: Integers, first: Integers, last: Integers, log_odds: NDArray) -> Found:
        starts, ends = self._starts, self._ends
        return Found(
            starts[base + np.maximum(first, 0)], ends[base + np.maximum(last, 0)], log_odds
        )


def _log_share_of_spans(start: Tensor, end: Tensor, longest: int) -> Tensor:
    """[B, 1]: how often a start and an end, drawn apart, make a span. Two equally likely answers
    would otherwise score a quarter each, and lose the rest to pairs of one's start and the other's
    end. A share under the floor means that the answer is out of reach, and is not made up for."""
    ends_from = end.exp().flip(1).cumsum(1).flip(1)
    ends_from[:, :-longest] -= ends_from[:, longest:].clone()
    return (start.exp() * ends_from).sum(1, keepdim=True).clamp_(min=_LEAST_SHARE).log_()
