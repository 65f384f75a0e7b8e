"""The Attentive Reader, in the bilinear form of Chen, Bolton and Manning."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyqa.nn.layers import Logits, Network, logits_from, take_words
from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch
from pyqa_kernels import LSTM, point, take_rows
from pyqa_kernels.ops.masking import length_mask, masked_softmax


class Attentive(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d = config.width
        self.add_encoder(config, lambda: LSTM(config.input_width, d, bidirectional=True))
        self.bilinear = nn.Linear(2 * d, (2 if config.positional_head else 3) * 2 * d, bias=False)
        self.head = PositionalHead(config.window_words) if config.positional_head else None

    def forward(self, batch: Batch, words: Tensor) -> Logits:
        p, q = self.encode(batch, *self.texts(batch, words))
        p = take_rows(self.dropout(p), batch.passage_of)  # [B, n, 2d]
        query = final_states(self.dropout(q), batch.question_lengths)
        return self.point_with(query, p, batch.context_lengths)

    def point_with(self, query: Tensor, p: Tensor, n: Tensor) -> Logits:
        scores = point(self.bilinear(query).view(len(p), -1, p.shape[2]), p, n)  # q^T W P
        a = masked_softmax(scores[:, 0], length_mask(n, p.shape[1]), dim=1)
        if self.head:
            scores = torch.cat([self.head(a), scores[:, 1:]], dim=1)
        return logits_from(scores, n, lambda: a[..., None])


class PositionalHead(nn.Module):
    """start = W_s a + b_s and end = W_e a + b_e, with a weight for each pair of positions."""

    def __init__(self, positions: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(positions, positions) for _ in range(2))
        self.positions = positions

    def forward(self, a: Tensor) -> Tensor:
        """Maps attention weights [B, n] to start and end scores [B, 2, n]. Words beyond the first
        `positions` score zero."""
        spare = self.positions - a.shape[1]
        both = torch.stack([layer(functional.pad(a, (0, spare))) for layer in self.layers], dim=1)
        return functional.pad(both.float(), (0, -spare))


def final_states(q: Tensor, m: Tensor) -> Tensor:
    """[B, 2d]: a BiLSTM's forward state at the last word, and its backward state at the first."""
    forwards, backwards = q.chunk(2, dim=2)
    return torch.cat([take_words(forwards, m - 1), backwards[:, 0]], dim=1)
