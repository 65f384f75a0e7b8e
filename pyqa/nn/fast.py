"""The quickest reader, built for F1 per unit of compute."""

import torch
from torch import Tensor, nn

from pyqa.nn.layers import Logits, Network, logits_from
from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch
from pyqa.text.layout import LAYOUT_COUNT
from pyqa.text.lexicon import DistinctWords
from pyqa.text.words import SHAPE_COUNT
from pyqa_kernels import (
    LSTM,
    Linear,
    add_norm,
    attention,
    coattention,
    coattention_softmax,
    point,
    take_rows,
    word_matches,
)

MATCH_COUNT = 3  # of the features that word_matches gives a passage word
SELF_ATTENTION_WIDTH = 64
RESIDUAL = (1, 3)  # Scales of an input and its LSTM's output, which is much the smaller.


class Fast(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d = config.width
        self.project = Linear(config.input_width + SHAPE_COUNT, d)
        self.add_encoder(config, lambda: LSTM(d, d // 2, bidirectional=True))

        self.align_keys = Linear(d, d, activation="relu")
        self.align_values = Linear(d, d, bias=False)
        self.context_matches = Linear(MATCH_COUNT, d)
        self.question_matches = Linear(1, d)
        self.question_lstm = LSTM(d, d // 2, bidirectional=True)

        self.coattention_keys = Linear(d, d, activation="relu")
        self.coattention_mix = Linear(4 * d, d, activation="gelu")
        self.coattention_lstm = LSTM(d, d // 2, bidirectional=True)

        self.self_queries = Linear(d, SELF_ATTENTION_WIDTH)
        self.self_keys = Linear(d, SELF_ATTENTION_WIDTH, bias=False)
        self.self_mix = Linear(2 * d, d)
        self.self_lstm = LSTM(d, d // 2, bidirectional=True)

        self.pool_query = nn.Parameter(torch.zeros(d))
        self.pointers = Linear(d, 3 * d)

        # Orthogonal weights preserve angles, so attention finds similar words from the start.
        for keys in (self.align_keys, self.coattention_keys):
            nn.init.orthogonal_(keys.weight, gain=1.5)

        self.layout = Linear(LAYOUT_COUNT, d, bias=False) if config.layout else None
        self.rereading = Rereading(d) if config.rereading else None

    def embed(self, vectors: Tensor, words: DistinctWords) -> Tensor:
        one = torch.ones_like(words.offsets)  # Each word is a sequence of its own.
        projected = self.project([vectors[:, None], 3 * words.shapes[:, None]], one)
        return add_norm([projected], one)[:, 0]

    def forward(self, batch: Batch, words: Tensor) -> Logits:
        n, m, drop = batch.context_lengths, batch.question_lengths, self.dropout
        d = len(self.pool_query)
        passages, questions = self.texts(batch, words)
        context_matches, question_matches = word_matches(
            batch.keys, batch.passages, batch.passage_of, batch.questions, n, m
        )

        lengths = batch.passage_lengths
        if self.layout:
            passages = add_norm(
                [passages, self.layout(batch.layout, lengths)], lengths, scales=(1, 2)
            )
        p, q = self.encode(batch, passages, questions)
        p = add_norm([passages, p], lengths, scales=RESIDUAL)
        matches = self.question_matches(question_matches, m)
        q = add_norm([questions, q, matches], m, scales=(*RESIDUAL, 2))
        q = add_norm([q, self.question_lstm(drop(q), m)], m, scales=RESIDUAL)  # [B, m, d]

        # Exact and soft matches between the words of the two texts.
        context_keys = take_rows(self.align_keys(passages, lengths), batch.passage_of)
        question_keys = self.align_keys(questions, m)
        aligned = attention(context_keys, question_keys, self.align_values(questions, m), n, m)
        matches = self.context_matches(context_matches, n)
        x = add_norm([take_rows(p, batch.passage_of), aligned, matches], n, scales=(1, 1, 2))

        # From here on, x is [B, n, d].
        context_keys = self.coattention_keys(x, n)
        question_keys = self.coattention_keys(q, m) * d**-0.5
        u, v = coattention(x, q, n, m, context_keys=context_keys, question_keys=question_keys)
        x = add_norm([x, self.coattention_mix([x, u, (x, u), v], n)], n)
        x = add_norm([x, self.coattention_lstm(drop(x), n)], n, scales=RESIDUAL)

        s = attention(self.self_queries(x, n), self.self_keys(x, n), x, n, n)
        x = add_norm([x, self.self_mix([s, (x, s)], n)], n)
        x = add_norm([x, self.self_lstm(drop(x), n)], n, scales=RESIDUAL)

        if self.rereading:
            q = self.rereading(q, m, x, n)
        one = torch.ones_like(m)
        pool_queries = take_rows(self.pool_query.view(1, 1, d), torch.zeros_like(m))
        pooled = attention(pool_queries, q, q, one, m)  # [B, 1, d]
        pointers = self.pointers(pooled, one).view(-1, 3, d)
        scores = point(pointers, drop(x), n) * d**-0.5
        return logits_from(
            scores, n, lambda: coattention_softmax(point(context_keys, question_keys, m), n, m)[1]
        )


class Rereading(nn.Module):
    """Compares each question word with what it attends to in the passage, so that the network can
    notice words with no match."""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.queries = Linear(d, d)
        self.mix = Linear(3 * d, d, activation="gelu")
        self.lstm = LSTM(d, d // 2, bidirectional=True)

    def forward(self, q: Tensor, m: Tensor, x: Tensor, n: Tensor) -> Tensor:
        found = attention(self.queries(q, m), x, x, m, n)
        compared = self.lstm(self.mix([q, found, (q, found)], m), m)
        return add_norm([q, compared], m, scales=RESIDUAL)
