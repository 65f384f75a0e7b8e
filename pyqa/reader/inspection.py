"""A reader's span probabilities and attention weights in one window, for heat maps."""

from typing import NamedTuple

import numpy as np

from pyqa.reader.reader import Reader
from pyqa.reader.resources import thread_count
from pyqa.reader.scorer import Floats, Pairs, log_sum_exp
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.words import Integers


class Inspection(NamedTuple):
    question: list[str]  # m words
    passage: list[str]  # the window's n words
    starts: Integers  # their offsets in the context
    ends: Integers
    # [n, n], by start and end word, given that the window holds the answer.
    span_probabilities: Floats
    # By model, [m, n]: the weight of each pair of words, or [1, n] for the question as a whole.
    attention: list[tuple[str, Floats]]

    def rows_of(self, weights: Floats) -> list[str]:
        return self.question if len(weights) == len(self.question) else ["(whole question)"]


def inspect(reader: Reader, question: str, context: str, offset: int = 0) -> Inspection | None:
    """Inspects the window that owns the word at `offset`. None if the context has no words."""
    corpus, scorer = Corpus([question], [context]), reader.scorer
    session = scorer.open(corpus, reader.limits, thread_count(reader.threads))
    if not (windows := session.windows(0, 0)):
        return None
    word = corpus.ends.searchsorted(offset, "right")
    start, end, *_ = next((w for w in windows if word < w.own_end), windows[-1])
    window = Spans(np.array([start]), np.array([end - start]))
    pair = Pairs(np.zeros(1, np.int64), window, np.array([[0, end - start]]))
    logits = next(session.logits(pair))
    both = np.concatenate([logits.start, logits.end]) / (scorer.temperature or 1)
    longest = reader.limits.answer or scorer.max_answer_words
    spans = np.tril(np.triu(np.outer(*np.exp(both - log_sum_exp(both)))), longest - 1)
    return Inspection(
        [corpus.spellings[number] for number in corpus.words[corpus.questions.positions()]],
        [corpus.spellings[number] for number in corpus.words[start:end]],
        corpus.starts[start:end],
        corpus.ends[start:end],
        spans / max(spans.sum(), 1e-30),
        [(name, weights.T) for name, weights in session.attention(pair)],
    )
