"""What the add_norm kernel computes."""

import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from pyqa_kernels.ops.masking import zero_padding


def add_norm(
    terms: list[Tensor],
    scales: tuple[float, ...],
    lengths: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    total = scales[0] * terms[0]
    for term, scale in zip(terms[1:], scales[1:], strict=True):
        total = total.add(term, alpha=scale)
    normalised = zero_padding(layer_norm(zero_padding(total, lengths), total.shape[2:]), lengths)
    return affine(normalised, lengths, weight, bias)


def affine(x: Tensor, lengths: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    if weight is None or bias is None:
        return x
    return zero_padding(torch.addcmul(bias.to(x.dtype), x, weight.to(x.dtype)), lengths)
