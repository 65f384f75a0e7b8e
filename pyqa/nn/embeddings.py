"""A word's vectors: from a table, and from its characters."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyqa.text.lexicon import CHARACTER_CODES, DistinctWords

_CHARACTER_WIDTH, _FILTER_LENGTH = 16, 5


class WordVectors(nn.Module):
    """A vector for any word: its table rows' sum, centred, with a mean square of one."""

    table: Tensor
    mean: Tensor

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        # A saved table may be int8, but PyTorch sums only floats.
        self.register_buffer("table", torch.empty(rows, width, dtype=torch.float16))
        self.register_buffer("mean", torch.zeros(width))

    def thaw(self) -> Tensor:
        """Makes the table trainable. Its gradients are sparse."""
        self.table = self.table.float().requires_grad_()
        return self.table

    @torch.no_grad()
    def centre_on(self, words: DistinctWords) -> None:
        self.mean.copy_((self._sums(words) * words.weights).mean(0))

    def forward(self, words: DistinctWords) -> Tensor:
        centred = torch.addcmul(-self.mean, self._sums(words), words.weights)
        lengths = torch.linalg.vector_norm(centred, dim=1, keepdim=True)
        return centred / (lengths.clamp(min=1e-12) * centred.shape[1] ** -0.5)

    def _sums(self, words: DistinctWords) -> Tensor:
        return functional.embedding_bag(
            words.table_rows, self.table, words.offsets, mode="sum", sparse=self.table.requires_grad
        )


class CharacterCnn(nn.Module):
    """Kim's convolution over a word's characters, and each filter's largest result."""

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(CHARACTER_CODES, _CHARACTER_WIDTH)
        self.filters = nn.Linear(_FILTER_LENGTH * _CHARACTER_WIDTH, filters)

    def forward(self, words: DistinctWords) -> Tensor:
        stretches = self.characters(words.characters).unfold(1, _FILTER_LENGTH, 1).flatten(2)
        return self.filters(stretches).amax(1).relu()
