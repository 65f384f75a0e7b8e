"""What a product with int8 weights computes."""

import torch
from torch import Tensor


def round_weight(weight: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """Rounds each row to integers from -levels to levels. Returns them and each row's scale."""
    steps = weight.abs().amax(1, keepdim=True).clamp(min=1e-30) / levels
    return (weight / steps).round_(), steps


def multiply(x: Tensor, weight: Tensor, levels: int) -> Tensor:
    """x @ weight^T, with each token rounded to 256 levels over its own range and zero."""
    low, high = x.amin(-1, keepdim=True).clamp(max=0), x.amax(-1, keepdim=True).clamp(min=0)
    step = ((high - low) / 255).clamp(min=1e-30)
    return (low + ((x - low) / step).round() * step) @ torch.mul(*round_weight(weight, levels)).T
