"""Running a model over windows of text, and finding each window's likeliest spans."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pyqa.data.batch import make_batch, on
from pyqa.data.corpus import Corpus, Spans
from pyqa.data.words import Integers
from pyqa.errors import PyqaError
from pyqa.inference.hardware import Hardware
from pyqa.models.model import Model
from pyqa_kernels import best_spans

SPANS_PER_WINDOW = 20
# On a CPU, a batch's activations should stay in the caches.
_BATCH_WORDS = {"cpu": 12_000, "cuda": 200_000}
_USUAL_QUESTION_WORDS = 64


class Readings(NamedTuple):
    """R pairs of a question and a window. A span may start only at an `owned` word."""

    questions: Spans
    windows: Spans
    owned: Integers  # [R, 2], from and to, within the window


class Found(NamedTuple):
    """Spans, best first along the last axis. Odds are against the window holding no answer."""

    starts: Integers  # character offsets in the passage
    ends: Integers
    log_odds: NDArray[np.floating]  # -inf where a window has no more spans


class Search:
    """Reads every window once. `best` then holds each one's SPANS_PER_WINDOW best spans, and
    `total_log_odds` the odds of all its spans together."""

    @torch.inference_mode()
    def __init__(
        self, model: Model, hardware: Hardware, corpus: Corpus, readings: Readings
    ) -> None:
        self._corpus, self._windows = corpus, readings.windows
        self._longest = model.config.max_answer_words
        self._logits: dict[int, NDArray[np.float32]] = {}
        device, count = hardware.device, len(readings.owned)
        spans = np.empty((2, count, SPANS_PER_WINDOW), np.int64)
        log_odds, self.total_log_odds = np.empty(spans.shape[1:]), np.empty(count)
        for rows in _batches(readings, _BATCH_WORDS[device.type]):
            questions, windows = readings.questions.take(rows), readings.windows.take(rows)
            batch = make_batch(corpus, questions, windows, device)
            with hardware.autocast():
                logits = model(batch)
            owned, positions = readings.owned[rows], np.arange(logits.start.shape[1])
            is_owned = on(device, (positions >= owned[:, :1]) & (positions < owned[:, 1:]))
            start = torch.where(is_owned, logits.start - logits.no_answer[:, None], -torch.inf)
            end = logits.end.log_softmax(1)
            best = best_spans(
                start, end, batch.context_lengths, max_length=self._longest, top_k=SPANS_PER_WINDOW
            )
            spans[0, rows], spans[1, rows], log_odds[rows] = (x.cpu().numpy() for x in best)
            self.total_log_odds[rows] = start.logsumexp(1).cpu().numpy()
            both = torch.stack([start, end], dim=1).cpu().numpy()
            self._logits.update(zip(rows.tolist(), both, strict=True))
        if not (np.isfinite(self.total_log_odds).all() and np.isfinite(log_odds[:, 0]).all()):
            raise PyqaError("the model gave scores that are not numbers: its weights are damaged")
        self.best = self._found(self._windows.first[:, None], spans[0], spans[1], log_odds)

    def more(self, reading: int, count: int) -> Found:
        """Up to `count` of one reading's best spans."""
        start, end = self._logits[reading][:, None]
        length = self._windows.length[reading : reading + 1]
        first, last, log_odds = best_spans(
            start, end, length, max_length=self._longest, top_k=count
        )
        real = first >= 0
        return self._found(self._windows.first[reading], first[real], last[real], log_odds[real])

    def _found(self, base: Integers, first: Integers, last: Integers, log_odds: NDArray) -> Found:
        starts, ends = self._corpus.starts, self._corpus.ends
        return Found(starts[base + first.clip(min=0)], ends[base + last.clip(min=0)], log_odds)


def _batches(readings: Readings, most_words: int) -> Iterator[Integers]:
    """Readings of similar length, with those that share a window side by side."""
    windows = readings.windows
    order = np.lexsort((windows.first, -windows.length))
    # Unusually long questions go apart, so that they do not pad the others.
    room = np.maximum(_USUAL_QUESTION_WORDS, 2 ** np.ceil(np.log2(readings.questions.length)))
    for question_words in set(room.tolist()):
        left = order[room[order] == question_words]
        while len(left):
            size = max(1, most_words // int(windows.length[left[0]] + question_words))
            yield left[:size]
            left = left[size:]
