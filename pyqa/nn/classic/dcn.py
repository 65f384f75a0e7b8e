"""Xiong, Zhong and Socher's Dynamic Coattention Network, with its dynamic pointing decoder."""

import torch
from torch import Tensor, nn

from pyqa.nn.classic.coattention import CoattentionEncoder
from pyqa.nn.classic.sampled_gradient import with_sampled_gradient
from pyqa.nn.layers import Logits, logits_from, point_at, pointers, take_words
from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch
from pyqa_kernels import Linear, maxout, take_rows
from pyqa_kernels.ops.masking import length_mask


class Dcn(CoattentionEncoder):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d, self.iterations = config.width, config.iterations
        self.cell = nn.LSTMCell(4 * d, d)
        self.start, self.end = (HighwayMaxout(d, config.pool) for _ in range(2))
        self.doubt_pointer = pointers(1, 2 * d)

    def forward(self, batch: Batch, words: Tensor) -> Logits:
        n = batch.context_lengths
        u, attention = self.read(batch, words)
        doubt = point_at(self.doubt_pointer, u, n)
        with torch.no_grad():
            of_start, of_end = self.start.from_word(u, n), self.end.from_word(u, n)

        rows = torch.arange(len(u), device=u.device)  # those whose guess is still moving
        s = e = torch.zeros_like(rows)
        h = c = doubt.new_zeros(len(u), self.cell.hidden_size)
        guesses = [doubt.new_zeros(len(u), 2, u.shape[1])]
        while len(rows) and len(guesses) <= self.iterations:
            u_s, u_e = take_words(u, s), take_words(u, e)
            h, c = self.cell(torch.cat([u_s, u_e], dim=1), (h, c))
            start = self.start.guess(u, of_start, [h, u_s, u_e], n)
            end = self.end.guess(u, of_end, [h, take_words(u, start.argmax(1)), u_e], n)
            guesses.append(guesses[-1].index_copy(0, rows, torch.stack([start, end], dim=1)))

            moved = (start.argmax(1) != s) | (end.argmax(1) != e)
            s, e = start.argmax(1), end.argmax(1)
            if len(kept := moved.nonzero()[:, 0]) < len(rows):
                rows, s, e, n, h, c = (x[kept] for x in (rows, s, e, n, h, c))
                u, of_start, of_end = (take_rows(x, kept) for x in (u, of_start, of_end))

        # A row that has stopped keeps its last guess, so its loss is the same in any batch.
        *earlier, last = guesses[1:] + guesses[-1:] * (self.iterations + 1 - len(guesses))
        logits = logits_from(torch.cat([last, doubt], dim=1), batch.context_lengths, attention)
        return logits._replace(earlier=tuple(earlier))


class HighwayMaxout(nn.Module):
    def __init__(self, d: int, pool: int) -> None:
        super().__init__()
        self.pool = pool
        self.summary = nn.Linear(5 * d, d, bias=False)  # W_D
        # W_1, in two parts: that for u_t is the same in every iteration.
        self.from_word, self.from_summary = Linear(2 * d, pool * d), nn.Linear(d, pool * d, False)
        self.second = Linear(d, pool * d)  # W_2
        self.third = Linear(2 * d, pool)  # W_3

    def guess(self, u: Tensor, of_words: Tensor, state: list[Tensor], n: Tensor) -> Tensor:
        """Scores each word [B, n], with -inf at padding. `of_words` is `from_word(u)`."""
        joined = torch.cat(state, dim=1)
        with torch.no_grad():
            logits = self._score(of_words, joined, n)
        logits = with_sampled_gradient(logits, self, u, joined)
        return logits.masked_fill(~length_mask(n, u.shape[1]), -torch.inf)

    def forward(self, u: Tensor, state: Tensor) -> Tensor:
        n = torch.full((len(u),), u.shape[1], device=u.device)
        return self._score(self.from_word(u, n), state, n)

    def _score(self, of_words: Tensor, state: Tensor, n: Tensor) -> Tensor:
        r = self.summary(state).tanh()
        a = maxout(of_words, n, self.pool, shifts=self.from_summary(r)[:, None])
        b = maxout(self.second(a, n), n, self.pool)
        return self.third([a, b], n).float().max(2).values
