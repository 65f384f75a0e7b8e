"""`python -m pyqa.train` in eager PyTorch: every native op of training is replaced by its stock
form, and nothing is compiled.

The network, batches, recipe and allocator settings are pyqa's own. The LSTM is the padded
`nn.LSTM`, which is the fastest and lets padding into its backward direction.
"""

import sys

import stock
import torch
from torch import nn

import pyqa_kernels as K
from pyqa_kernels.ops.orthogonalise import reference


class LSTM(nn.LSTM):
    def __init__(self, input_size, hidden_size, bidirectional=False):
        super().__init__(input_size, hidden_size, batch_first=True, bidirectional=bidirectional)

    def forward(self, x, lengths):
        return super().forward(x)[0]


class Linear(K.Linear):
    def forward(self, terms, lengths):
        terms = [terms] if isinstance(terms, torch.Tensor) else terms
        return stock.linear(terms, self.weight, self.bias, self.activation)


def mask(lengths, like):
    return stock.additive_mask(lengths, like.shape[1], like.dtype)


def attention(queries, keys, values, query_lengths, key_lengths, heads=1, scale=None):
    if heads > 1:
        return stock.multi_head_attention(
            queries, keys, values, mask(key_lengths, keys), heads, scale
        )
    scale = scale or keys.shape[2] ** -0.5
    return stock.attention(queries, keys, values, mask(key_lengths, keys), scale)


def coattention(context, question, n, m, context_keys, question_keys):
    masks = mask(n, context), mask(m, question)
    return stock.transposed_coattention(context, question, context_keys, question_keys, *masks)


def add_norm(terms, lengths, scales=None, weight=None, bias=None):
    return stock.add_norm(terms, scales or [1] * len(terms), weight, bias)


def point(pointers, x, lengths):
    with torch.autocast(x.device.type, enabled=False):
        return stock.point(pointers, x)


def orthogonalise(matrices, dtype):
    return reference.orthogonalise(matrices, dtype)


if __name__ == "__main__":
    for replacement in (
        LSTM,
        Linear,
        attention,
        coattention,
        add_norm,
        point,
        orthogonalise,
    ):
        setattr(K, replacement.__name__, replacement)
    from pyqa.cli import main

    main(["train", *sys.argv[1:]])
