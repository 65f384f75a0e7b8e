"""The encoder of Xiong, Zhong and Socher's Dynamic Coattention Network, with a light decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyqa.data.batch import Batch
from pyqa.models.config import ModelConfig
from pyqa.models.layers import Logits, Network, logits_from, take_rows
from pyqa_kernels import LSTM, Linear, coattention, point


class Coattention(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d = config.width
        self.encoder = LSTM(config.word_width, d)
        self.sentinels = nn.Parameter(nn.init.xavier_uniform_(torch.empty(2, d)))
        self.question_projection = Linear(d, d, activation="tanh")
        # Starting near the identity, a word already attends to its own kind in the other text.
        nn.init.eye_(self.question_projection.weight)
        self.fusion = LSTM(3 * d, d, bidirectional=True)
        self.end_lstm = LSTM(2 * d, d)
        self.start_pointers = nn.Parameter(nn.init.xavier_uniform_(torch.empty(2, 2 * d)))
        self.end_pointer = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, d)))

    def forward(self, batch: Batch, words: Tensor) -> Logits:
        n, m, drop = batch.context_lengths, batch.question_lengths, self.dropout

        p = self.encoder(drop(take_rows(words, batch.passages)), batch.passage_lengths)
        p = _append(self.sentinels[0], p, batch.passage_lengths)
        p = take_rows(p, batch.passage_of)  # [B, n + 1, d]
        q = self.encoder(drop(take_rows(words, batch.questions)), m)
        q = self.question_projection(_append(self.sentinels[1], q, m), m + 1)  # [B, m + 1, d]

        attended = coattention(p, q, n + 1, m + 1)  # C_P, in two halves
        u = self.fusion(drop(torch.cat([p, *attended], dim=2)[:, :-1]), n)  # [B, n, 2d]

        u = drop(u)
        start, doubt = point(self.start_pointers.expand(len(u), -1, -1), u, n).split(1, dim=1)
        end = point(self.end_pointer.expand(len(u), -1, -1), self.end_lstm(u, n), n)
        return logits_from(torch.cat([start, end, doubt], dim=1), n)


def _append(sentinel: Tensor, x: Tensor, lengths: Tensor) -> Tensor:
    """Puts the sentinel directly after each row's last word."""
    is_slot = torch.arange(x.shape[1] + 1, device=x.device) == lengths[:, None]
    return torch.where(is_slot[..., None], sentinel.to(x.dtype), functional.pad(x, (0, 0, 0, 1)))
