"""The encoder of Xiong, Zhong and Socher's Dynamic Coattention Network, with a light decoder."""

import torch
from torch import Tensor
from torch.nn import functional

from pyqa.nn.layers import (
    Attention,
    Logits,
    Network,
    logits_from,
    near_identity,
    point_at,
    pointers,
)
from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch
from pyqa_kernels import LSTM, coattention, coattention_softmax, take_rows


class CoattentionEncoder(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d, self.attends = config.width, config.attention
        self.add_encoder(config, lambda: LSTM(config.input_width, d))
        self.sentinels = pointers(2, d) if config.sentinels else None
        self.question_projection = near_identity(d)
        self.fusion = LSTM((3 if self.attends else 2) * d, d, bidirectional=True)

    def read(self, batch: Batch, words: Tensor) -> tuple[Tensor, Attention | None]:
        """Returns the coattention encoding U [B, n, 2d], and a function for its attention
        weights."""
        n, m, extra = batch.context_lengths, batch.question_lengths, 0
        p, q = self.encode(batch, *self.texts(batch, words))
        if self.sentinels is not None:
            p = _append(self.sentinels[0], p, batch.passage_lengths)
            q, extra = _append(self.sentinels[1], q, m), 1
        p = take_rows(p, batch.passage_of)  # [B, n + 1, d]
        q = self.question_projection(q, m + extra)  # [B, m + 1, d]

        if self.attends:
            attended = coattention(p, q, n + extra, m + extra)  # C_P, in two halves
        else:  # Every passage word gets the same summary of the question: its mean.
            attended = ((q.sum(1) / (m + extra)[:, None])[:, None].expand_as(p),)  # type: ignore[assignment]
        joined = torch.cat([p, *attended], dim=2)[:, : batch.passages.shape[1]]
        u = self.dropout(self.fusion(self.dropout(joined), n))
        if not self.attends:
            return u, None
        return u, lambda: coattention_softmax(p @ q.mT, n + extra, m + extra)[1]


class Coattention(CoattentionEncoder):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d = config.width
        self.end_lstm = LSTM(2 * d, d)
        self.start_pointers, self.end_pointer = pointers(2, 2 * d), pointers(1, d)

    def forward(self, batch: Batch, words: Tensor) -> Logits:
        n = batch.context_lengths
        u, attention = self.read(batch, words)
        start, doubt = point_at(self.start_pointers, u, n).split(1, dim=1)
        end = point_at(self.end_pointer, self.end_lstm(u, n), n)
        return logits_from(torch.cat([start, end, doubt], dim=1), n, attention)


def _append(sentinel: Tensor, x: Tensor, lengths: Tensor) -> Tensor:
    """Puts the sentinel directly after each row's last word."""
    is_slot = torch.arange(x.shape[1] + 1, device=x.device) == lengths[:, None]
    return torch.where(is_slot[..., None], sentinel.to(x.dtype), functional.pad(x, (0, 0, 0, 1)))
