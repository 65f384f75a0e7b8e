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

# On a CPU, a batch's activations should stay in the caches.
_BATCH_WORDS = {"cpu": 8192, "cuda": 131072}


class Readings(NamedTuple):
    """R pairs of a question and a window. A span may start only at an `owned` word."""

    questions: Spans
    windows: Spans
    owned: Integers  # [R, 2], from and to, within the window


class Candidates(NamedTuple):
    """Each reading's k best spans. Odds are against that window holding no answer."""

    starts: Integers  # [R, k], character offsets in the passage
    ends: Integers
    log_odds: NDArray[np.float64]  # [R, k], best first; -inf where a window has no more spans
    total_log_odds: NDArray[np.float64]  # [R], of all its spans together


@torch.inference_mode()
def search(
    model: Model, hardware: Hardware, corpus: Corpus, readings: Readings, count: int
) -> Candidates:
    device, windows = hardware.device, readings.windows
    words = np.empty((2, len(windows.first), count), np.int64)
    log_odds, totals = np.empty(words.shape[1:]), np.empty(len(windows.first))
    for rows in _batches(readings, _BATCH_WORDS[device.type]):
        batch = make_batch(corpus, readings.questions.take(rows), windows.take(rows), device)
        with hardware.autocast():
            logits = model(batch)
        owned, positions = readings.owned[rows], np.arange(logits.start.shape[1])
        is_owned = on(device, (positions >= owned[:, :1]) & (positions < owned[:, 1:]))
        start = torch.where(is_owned, logits.start - logits.no_answer[:, None], -torch.inf)
        spans = best_spans(
            start,
            logits.end.log_softmax(1),
            batch.context_lengths,
            max_length=model.config.max_answer_words,
            top_k=count,
        )
        words[0, rows], words[1, rows], log_odds[rows] = (x.cpu().numpy() for x in spans)
        totals[rows] = start.logsumexp(1).cpu().numpy()
    if not (np.isfinite(totals).all() and np.isfinite(log_odds[:, 0]).all()):
        raise PyqaError("the model gave scores that are not numbers: its weights are damaged")
    first, last = words.clip(min=0) + windows.first[:, None]
    return Candidates(corpus.starts[first], corpus.ends[last], log_odds, totals)


def _batches(readings: Readings, most_words: int) -> Iterator[Integers]:
    """Readings of similar length, with those that share a window side by side."""
    windows = readings.windows
    order = np.lexsort((windows.first, -windows.length))
    first = 0
    while first < len(order):
        # Very short windows count as longer, since each also brings a question.
        rows = order[first : first + max(1, most_words // max(windows.length[order[first]], 32))]
        yield rows
        first += len(rows)
