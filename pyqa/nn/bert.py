"""The first layers of a BERT (Devlin et al.), on pyqa's ops."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyqa.store.config import EncoderConfig
from pyqa.text.pieces import Pieces
from pyqa_kernels import Linear, add_norm, attention


class Bert(nn.Module):
    pieces: Tensor
    positions: Tensor

    def __init__(self, config: EncoderConfig, d: int) -> None:
        super().__init__()
        self.register_buffer("pieces", torch.empty(config.pieces, d, dtype=torch.float16))
        self.register_buffer("positions", torch.empty(config.positions, d))
        self.norm = nn.LayerNorm(d, eps=1e-12).requires_grad_(False)
        self.layers = nn.ModuleList(Layer(config, d) for _ in range(config.layers))

    def forward(self, text: Pieces, rows: int) -> Tensor:
        """[rows, T, d]: each word's mean over its pieces."""
        x = functional.embedding(text.numbers, self.pieces)
        x = self.norm(x + self.positions[: x.shape[1]])
        for layer in self.layers:
            x = layer(x, text.lengths)
        words = functional.embedding_bag(text.places, x.flatten(0, 1), text.offsets, mode="mean")
        return words.unflatten(0, (rows, -1))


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
        x = self.attention_norm(x, self.mix(attended, n), n)
        return self.output_norm(x, self.contract(self.expand(x, n), n), n)


class AddNorm(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(d)), nn.Parameter(torch.zeros(d))

    def forward(self, x: Tensor, change: Tensor, n: Tensor) -> Tensor:
        x = add_norm([x, change], n)
        return torch.addcmul(self.bias.to(x.dtype), x, self.weight.to(x.dtype))
