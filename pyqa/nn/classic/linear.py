"""The baseline: no recurrence and no attention."""

import torch
from torch import Tensor, nn

from pyqa.nn.layers import Logits, Network, logits_from
from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch
from pyqa_kernels import Linear, point, take_rows

_QUESTION_POSITIONS = 32  # Later words share the last one's weight.


class LinearReader(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.add_encoder(config, lambda: Linear(config.input_width, config.width))
        self.decoder = nn.Parameter(torch.randn(3, _QUESTION_POSITIONS) / config.width)

    def forward(self, batch: Batch, words: Tensor) -> Logits:
        n = batch.context_lengths
        p, q = self.encode(batch, *self.texts(batch, words))
        positions = torch.arange(q.shape[1], device=q.device).clamp(max=_QUESTION_POSITIONS - 1)
        # (P Q^T) w = P (Q^T w), and the second needs no n-by-m matrix.
        pointers = self.decoder[:, positions] @ q  # [B, 3, d]
        return logits_from(point(pointers, take_rows(p, batch.passage_of), n), n)
