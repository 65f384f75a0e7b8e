"""What the linear kernel computes."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from pyqa_kernels.ops.masking import zero_padding

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "relu": torch.relu,
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "tanh": torch.tanh,
}


def linear(
    inputs: list[Tensor],
    terms: list[tuple[int, int]],
    lengths: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str,
) -> Tensor:
    inputs = [zero_padding(x, lengths) for x in inputs]
    x = torch.cat([inputs[i] if j < 0 else inputs[i] * inputs[j] for i, j in terms], dim=2)
    x = functional.linear(x, weight.to(x.dtype), None if bias is None else bias.to(x.dtype))
    return zero_padding(ACTIVATIONS[activation](x), lengths)
