"""What a reader made of one window, for pictures."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pyqa.reader.ensemble import members_of
from pyqa.reader.reader import Reader
from pyqa.reader.scorer import Readings
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.words import Integers


class Inspection(NamedTuple):
    question: list[str]  # m words
    passage: list[str]  # the window's n words
    starts: Integers  # their offsets in the context
    ends: Integers
    # [n, n]: of each start and end, given that the window holds the answer.
    span_probabilities: NDArray[np.float32]
    # By model, [m, n]: the weight of each pair of words, or [1, n] for the question as a whole.
    attention: list[tuple[str, NDArray[np.float32]]]

    def rows_of(self, weights: NDArray[np.float32]) -> list[str]:
        return self.question if len(weights) == len(self.question) else ["(whole question)"]


@torch.inference_mode()
def inspect(reader: Reader, question: str, context: str, offset: int = 0) -> Inspection | None:
    """The window that answers for the word at `offset`, or None if the context has no words."""
    corpus, scorer = Corpus([question], [context]), reader.scorer
    pages = scorer.open(corpus, reader.limits)
    if not (windows := pages.windows(0, 0)):
        return None
    word = corpus.ends.searchsorted(offset, "right")
    start, end, *_ = next((w for w in windows if word < w.own_end), windows[-1])
    window = Spans(np.array([start]), np.array([end - start]))
    readings = Readings(np.zeros(1, np.int64), window, np.array([[0, end - start]]))
    _, logits = next(pages.logits(readings))
    first, last = ((x[0] / (scorer.temperature or 1)).softmax(0) for x in logits[:2])
    longest = reader.limits.answer or scorer.max_answer_words
    spans = first.outer(last).triu().tril(longest - 1)

    asked = corpus.words[corpus.questions.positions()]
    attention = []
    for member in members_of(scorer):
        if member is not scorer:
            _, logits = next(member.open(corpus, reader.limits).logits(readings))
        if weights := logits.attention:
            real = weights()[0, : end - start, : len(asked)]  # without any sentinels
            attention.append((member.name, real.float().T.cpu().numpy()))
    return Inspection(
        [corpus.spellings[number] for number in asked],
        [corpus.spellings[number] for number in corpus.words[start:end]],
        corpus.starts[start:end],
        corpus.ends[start:end],
        (spans / spans.sum().clamp(min=1e-30)).cpu().numpy(),
        attention,
    )
