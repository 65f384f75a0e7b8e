"""Several models as one: the mean of their start and end probabilities."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from pyqa.nn.layers import Logits
from pyqa.nn.tensors import on
from pyqa.reader.scorer import Limits, Pages, Readings, Scorer, batches_of
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.windows import Window
from pyqa.text.words import Integers

_BATCH_WORDS = 100_000


class Ensemble:
    """Every scorer gives logits for the corpus's words, whatever pieces it reads them as."""

    temperature = 1.0  # Each member's own applies first.
    folder = None

    def __init__(self, members: Sequence[Scorer], weights: Sequence[int]) -> None:
        self.members, self.weights, self.hardware = members, weights, members[0].hardware
        self.name = " + ".join(member.name for member in members)
        self.max_answer_words = max(member.max_answer_words for member in members)
        self.threshold = fmean([member.threshold for member in members], weights)
        self.model = nn.ModuleList(member.model for member in members)

    def open(self, corpus: Corpus, limits: Limits) -> "_Pages":
        limits = limits._replace(answer=limits.answer or self.max_answer_words)
        return _Pages(
            [(m.open(corpus, limits), m.temperature or 1) for m in self.members], self.weights
        )


def members_of(scorer: Scorer) -> Sequence[Scorer]:
    return scorer.members if isinstance(scorer, Ensemble) else [scorer]


class _Pages:
    def __init__(self, members: list[tuple[Pages, float]], weights: Sequence[int]) -> None:
        self._members, self._weights = members, weights

    def windows(self, question: int, passage: int) -> list[Window]:
        """All read the windows of the member that needs the most, and then the most overlap."""
        cuts = (pages.windows(question, passage) for pages, _ in self._members)
        return max(cuts, key=lambda cut: (len(cut), sum(w.end - w.start for w in cut)))

    def logits(self, readings: Readings) -> Iterator[tuple[Integers, Logits]]:
        # Members batch differently, so their sums are kept with the windows laid end to end.
        lengths = readings.windows.length
        places = Spans.end_to_end(lengths)
        of_words = np.full((lengths.sum(), 2), -np.inf, np.float32)
        of_none = np.full(len(lengths), -np.inf, np.float32)
        for (pages, temperature), weight in zip(self._members, self._weights, strict=True):
            for rows, logits in pages.logits(readings):
                words, none = (
                    x.cpu().numpy() + math.log(weight)
                    for x in _log_probabilities(logits, temperature)
                )
                at = places.take(rows).positions()
                is_real = np.arange(words.shape[1]) < lengths[rows, None]
                of_words[at] = np.logaddexp(of_words[at], words[is_real])
                of_none[rows] = np.logaddexp(of_none[rows], none)

        cpu = torch.device("cpu")
        for rows in batches_of(np.argsort(-lengths, kind="stable"), lengths, _BATCH_WORDS):
            is_real = np.arange(lengths[rows[0]]) < lengths[rows, None]
            padded = np.full((2, *is_real.shape), -np.inf, np.float32)
            padded[:, is_real] = of_words[places.take(rows).positions()].T
            yield rows, Logits(on(cpu, padded[0]), on(cpu, padded[1]), on(cpu, of_none[rows]))


def _log_probabilities(logits: Logits, temperature: float) -> tuple[Tensor, Tensor]:
    """Of each start and end [B, n, 2], and of no answer [B], which shares its 1 with the starts."""
    log_odds = logits.log_odds()
    both = torch.stack([logits.start, logits.end], dim=2) / temperature
    # A transformer has no logits at all for a window in which it sees no token.
    both = both - both.logsumexp(1, keepdim=True).nan_to_num(math.nan, neginf=0)
    both[..., 0] += logsigmoid(log_odds)[:, None]
    return both, logsigmoid(-log_odds)
