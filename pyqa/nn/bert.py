"""The first layers of a BERT (Devlin et al.), on pyqa's ops."""

import torch
from torch import Tensor, nn

from pyqa.store.config import EncoderConfig
from pyqa.text.pieces import Pieces
from pyqa_kernels import Linear, add_norm, attention, embedding_bag, take_rows

_EMBEDDING_GAIN = 256  # Embeddings are so small that the epsilon of add_norm would shrink them.


class Bert(nn.Module):
    pieces: Tensor
    positions: Tensor

    def __init__(self, config: EncoderConfig, d: int) -> None:
        super().__init__()
        self.register_buffer("pieces", torch.empty(config.pieces, d, dtype=torch.float16))
        self.register_buffer("positions", torch.empty(config.positions, d))
        self.norm = AddNorm(d).requires_grad_(False)
        self.layers = nn.ModuleList(Layer(config, d) for _ in range(config.layers))

    def forward(self, text: Pieces[Tensor]) -> Tensor:
        """Encodes the pieces, and returns each word's mean over its pieces [R, T, d]."""
        terms = [take_rows(self.pieces, text.numbers), take_rows(self.positions, text.positions)]
        x = self.norm(terms, text.lengths, scales=(_EMBEDDING_GAIN,) * 2)
        for layer in self.layers:
            x = layer(x, text.lengths)
        return embedding_bag(x, text.places, text.offsets)


class Layer(nn.Module):
    def __init__(self, config: EncoderConfig, d: int) -> None:
        super().__init__()
        self.heads = config.heads
        self.queries, self.keys, self.values, self.mix = (Linear(d, d) for _ in range(4))
        self.expand = Linear(d, config.inner_width, activation="gelu")
        self.contract = Linear(config.inner_width, d)
        self.attention_norm, self.output_norm = AddNorm(d), AddNorm(d)

    def forward(self, x: Tensor, n: Tensor) -> Tensor:
        queries, keys, values = self.queries(x, n), self.keys(x, n), self.values(x, n)
        attended = attention(queries, keys, values, n, n, heads=self.heads)
        x = self.attention_norm([x, self.mix(attended, n)], n)
        return self.output_norm([x, self.contract(self.expand(x, n), n)], n)


class AddNorm(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(d)), nn.Parameter(torch.zeros(d))

    def forward(self, terms: list[Tensor], n: Tensor, scales: tuple[int, ...] = (1, 1)) -> Tensor:
        return add_norm(terms, n, scales=scales, weight=self.weight, bias=self.bias)
