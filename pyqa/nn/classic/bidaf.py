"""Bidirectional Attention Flow (Seo, Kembhavi, Farhadi and Hajishirzi)."""

import torch
from torch import Tensor, nn

from pyqa.nn.layers import Logits, Network, logits_from, point_at, pointers
from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch
from pyqa.text.lexicon import DistinctWords
from pyqa_kernels import LSTM, take_rows
from pyqa_kernels.ops.masking import length_mask, masked_softmax


class Bidaf(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d, self.product_term = config.width, config.product_term
        self.highways = nn.Sequential(
            nn.Linear(config.input_width, 2 * d), Highway(2 * d), Highway(2 * d)
        )
        self.add_encoder(config, lambda: LSTM(2 * d, d, bidirectional=True))
        self.similarity = pointers(3, 2 * d)
        # Start near a dot product, so that words attend to similar words from the first step.
        nn.init.ones_(self.similarity[2])
        self.first_lstm = LSTM(8 * d, d, bidirectional=True)
        self.second_lstm = LSTM(2 * d, d, bidirectional=True)
        self.end_lstm = LSTM(2 * d, d, bidirectional=True)
        self.from_g = pointers(3, 8 * d)
        self.start_pointers, self.end_pointer = pointers(2, 2 * d), pointers(1, 2 * d)

    def embed(self, vectors: Tensor, words: DistinctWords) -> Tensor:
        return self.highways(vectors)

    def forward(self, batch: Batch, words: Tensor) -> Logits:
        n, m, drop = batch.context_lengths, batch.question_lengths, self.dropout
        h, q = self.encode(batch, *self.texts(batch, words))
        h = take_rows(h, batch.passage_of)  # [B, n, 2d]

        # S_tj = w . [h_t; q_j; h_t * q_j], without building the n-by-m-by-6d tensor.
        of_h, of_q, of_product = self.similarity
        keys = of_h + q * of_product * self.product_term
        s = (h @ keys.mT).float() + (q @ of_q)[:, None]  # [B, n, m]
        s = s.masked_fill(~length_mask(m, q.shape[1])[:, None], -torch.inf)
        v = s.softmax(2) @ q
        summary = masked_softmax(s.amax(2), length_mask(n, h.shape[1]), dim=1)[:, None] @ h
        g = drop(torch.cat([h, v, h * v, h * summary], dim=2))  # [B, n, 8d]

        modelled = drop(self.second_lstm(drop(self.first_lstm(g, n)), n))  # M
        start, doubt = point_at(self.start_pointers, modelled, n).split(1, dim=1)
        end = point_at(self.end_pointer, drop(self.end_lstm(modelled, n)), n)
        scores = point_at(self.from_g, g, n) + torch.cat([start, end, doubt], dim=1)
        return logits_from(scores, n, lambda: s.softmax(2))


class Highway(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.transform, self.gate = nn.Linear(d, d), nn.Linear(d, d)

    def forward(self, x: Tensor) -> Tensor:
        return x.lerp(self.transform(x).relu(), self.gate(x).sigmoid())
