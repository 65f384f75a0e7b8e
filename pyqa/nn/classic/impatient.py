"""Hermann et al.'s Impatient Reader, which rereads the passage after each question word."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from pyqa.nn.classic.attentive import Attentive, final_states
from pyqa.nn.layers import Logits, point_at, pointers
from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch
from pyqa_kernels import Linear, attention, coattention_softmax, take_rows
from pyqa_kernels.ops.masking import length_mask

# These damp two layers. Muon grows a matrix's gain to about 2, which would make the memory chaotic
# and saturate the query.
CARRY_GAIN, JOIN_GAIN = 0.25, 0.5


class Impatient(Attentive):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d, k = config.width, config.width // 2
        self.from_passage, self.from_word = Linear(2 * d, k, bias=False), Linear(2 * d, k)
        self.from_memory = nn.Linear(2 * d, k, bias=False)
        self.score = pointers(1, k)
        self.carry = nn.Linear(2 * d, 2 * d, bias=False)
        self.join = nn.Linear(4 * d, 2 * d)
        with torch.no_grad():  # It starts as the attentive reader.
            self.join.weight.copy_(torch.eye(4 * d)[2 * d :] / JOIN_GAIN)

    def forward(self, batch: Batch, words: Tensor) -> Logits:
        p, q = map(self.dropout, self.encode(batch, *self.texts(batch, words)))
        keys = self.from_passage(p, batch.passage_lengths)

        # With the longest questions first, those still being read are always the first rows.
        m, order = batch.question_lengths.sort(descending=True, stable=True)
        passages, back = batch.passage_of[order], order.argsort()
        r, scores = self._reread(
            take_rows(p, passages),
            take_rows(keys, passages),
            self.from_word(take_rows(q, order), m),
            batch.context_lengths[order],
            m,
        )
        query = self.join(torch.cat([r[back], final_states(q, batch.question_lengths)], dim=1))
        logits = self.point_with(
            (JOIN_GAIN * query).tanh(), take_rows(p, batch.passage_of), batch.context_lengths
        )
        lengths = batch.context_lengths, batch.question_lengths
        return logits._replace(
            attention=lambda: coattention_softmax(pad_sequence(scores).mT[back], *lengths)[1]
        )

    def _reread(
        self, p: Tensor, keys: Tensor, q: Tensor, n: Tensor, m: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """Attends to the passage once per question word. Returns the final memory r_m [B, 2d], and
        each step's attention scores [rows, n]."""
        r, finished, scores = torch.zeros_like(p[:, 0]), [], []
        for word, rows in zip(q.unbind(1), length_mask(m, q.shape[1]).sum(0).tolist(), strict=True):
            if rows < len(r):
                finished.append(r[rows:])
                r, p, keys, n = (x[:rows] for x in (r, p, keys, n))
            hidden = (keys + (self.from_memory(r) + word[:rows])[:, None]).tanh_()  # [rows, n, k]
            score = point_at(self.score, hidden, n)
            read = attention(score.new_ones(rows, 1, 1), score.mT, p, torch.ones_like(n), n)
            r = read[:, 0] + (CARRY_GAIN * self.carry(r)).tanh()  # P^T softmax(score) + tanh(W r)
            scores.append(score[:, 0])
        return torch.cat([r, *reversed(finished)]), scores
