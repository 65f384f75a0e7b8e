"""A word's vectors: from a table, and from its characters."""

import torch
from torch import Tensor, nn

from pyqa.text.lexicon import CHARACTER_CODES, DistinctWords
from pyqa_kernels import embedding_bag

_CHARACTER_WIDTH, _FILTER_LENGTH = 16, 5
_WORDS_AT_ONCE = 8192  # Limits memory: the CNN takes several kilobytes per word.


class WordVectors(nn.Module):
    """Embeds a word as the sum of its table rows, centred and scaled to a mean square of one."""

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
        self.mean.copy_(
            embedding_bag(self.table, words.table_rows, words.offsets, power=0.5).mean(0)
        )

    def forward(self, words: DistinctWords) -> Tensor:
        return embedding_bag(
            self.table, words.table_rows, words.offsets, power=0.5, centre=self.mean
        )


class CharacterCnn(nn.Module):
    """Embeds a word by a convolution over its characters and max pooling (Kim)."""

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(CHARACTER_CODES, _CHARACTER_WIDTH)
        self.filters = nn.Linear(_FILTER_LENGTH * _CHARACTER_WIDTH, filters)

    def forward(self, words: DistinctWords) -> Tensor:
        assert words.characters is not None
        return torch.cat(list(map(self._vectors, words.characters.split(_WORDS_AT_ONCE))))

    def _vectors(self, codes: Tensor) -> Tensor:
        stretches = self.characters(codes).unfold(1, _FILTER_LENGTH, 1).flatten(2)
        return self.filters(stretches).amax(1).relu()
