"""The parts that every network has: word vectors going in, and logits coming out."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyqa.data.lexicon import DistinctWords
from pyqa.models.config import ModelConfig
from pyqa_kernels.masking import length_mask


class Logits(NamedTuple):
    """Float32, and -inf at padding. `no_answer` takes part in the softmax over starts."""

    start: Tensor  # [B, n]
    end: Tensor  # [B, n]
    no_answer: Tensor  # [B]


class Network(nn.Module):
    """`network(batch, network.embed(vectors, shapes))` gives `Logits`."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.dropout = SequenceDropout(config.dropout)

    def embed(self, vectors: Tensor, shapes: Tensor) -> Tensor:
        """Whatever depends on a word alone, so that it is computed once per distinct word."""
        return vectors


def logits_from(scores: Tensor, lengths: Tensor) -> Logits:
    """From three scores per word [B, 3, n]: as a start, as an end, and doubt in that start."""
    is_real = length_mask(lengths, scores.shape[2])
    start, end, doubt = scores.unbind(1)
    start, end = torch.where(is_real, start, -torch.inf), torch.where(is_real, end, -torch.inf)
    return Logits(start, end, (start.detach().softmax(1) * doubt).sum(1))


def take_rows(table: Tensor, numbers: Tensor) -> Tensor:
    """`table[numbers]`, by the route whose gradient is fast and repeatable on this device."""
    rows = table.flatten(1)
    taken = (
        rows.index_select(0, numbers.flatten())
        if table.is_cpu
        else functional.embedding(numbers, rows)
    )
    return taken.view(*numbers.shape, *table.shape[1:])


class WordVectors(nn.Module):
    """A frozen vector for any word: its table rows' sum, centred, with a mean square of one."""

    table: Tensor
    mean: Tensor

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        # A saved table may be int8, but PyTorch sums only floats.
        self.register_buffer("table", torch.empty(rows, width, dtype=torch.float16))
        self.register_buffer("mean", torch.zeros(width))

    def centre_on(self, words: DistinctWords) -> None:
        self.mean.copy_((self._sums(words) * words.weights).mean(0))

    def forward(self, words: DistinctWords) -> Tensor:
        centred = torch.addcmul(-self.mean, self._sums(words), words.weights)
        lengths = torch.linalg.vector_norm(centred, dim=1, keepdim=True)
        return centred.div_(lengths.clamp_(min=1e-12).mul_(centred.shape[1] ** -0.5))

    def _sums(self, words: DistinctWords) -> Tensor:
        return functional.embedding_bag(words.table_rows, self.table, words.offsets, mode="sum")


class SequenceDropout(nn.Module):
    """Drops the same features at every step of a sequence."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.keep = 1 - rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.keep == 1:
            return x
        return x * x.new_empty(len(x), 1, x.shape[2]).bernoulli_(self.keep).div_(self.keep)
