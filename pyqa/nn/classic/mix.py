"""Sequence Attention Mix: each passage word is mixed with its summary of the question."""

import torch
from torch import Tensor

from pyqa.nn.layers import (
    Logits,
    Network,
    logits_from,
    near_identity,
    point_at,
    pointers,
)
from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch
from pyqa_kernels import LSTM, Linear, attention, coattention_softmax, take_rows


class Mix(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d = config.width
        self.add_encoder(config, lambda: LSTM(config.input_width, d, bidirectional=True))
        self.question_projection = near_identity(2 * d)
        self.mix = Linear(4 * d, d)
        self.end_lstm = LSTM(d, d, bidirectional=True)
        self.start_pointers, self.end_pointer = pointers(2, d), pointers(1, 2 * d)

    def forward(self, batch: Batch, words: Tensor) -> Logits:
        n, m, drop = batch.context_lengths, batch.question_lengths, self.dropout
        p, q = self.encode(batch, *self.texts(batch, words))
        p = take_rows(p, batch.passage_of)  # [B, n, 2d]
        q = self.question_projection(q, m)  # [B, m, 2d]

        s = attention(p, q, q, n, m, scale=1)
        mixed = drop(self.mix([s, p], n))  # [B, n, d]

        start, doubt = point_at(self.start_pointers, mixed, n).split(1, dim=1)
        end = point_at(self.end_pointer, self.end_lstm(mixed, n), n)
        scores = torch.cat([start, end, doubt], dim=1)
        return logits_from(scores, n, lambda: coattention_softmax(p @ q.mT, n, m)[0])
