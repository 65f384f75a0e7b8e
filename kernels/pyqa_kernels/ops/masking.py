"""Padding masks, for the references and for back ends built from PyTorch's ops."""

import torch
from torch import Tensor


def length_mask(lengths: Tensor, size: int) -> Tensor:
    """[B, size], true at real positions."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def zero_padding(x: Tensor, lengths: Tensor) -> Tensor:
    """x [B, T, d] with zeros past each row's length, even where it held NaN."""
    return torch.where(length_mask(lengths, x.shape[1])[..., None], x, 0)


def masked_softmax(scores: Tensor, mask: Tensor, dim: int) -> Tensor:
    """A softmax over the entries where mask is true and that are not -inf; zero at the others."""
    mask = mask & (scores != -torch.inf)
    weights = torch.where(mask, scores, torch.finfo(scores.dtype).min).softmax(dim)
    return torch.where(mask, weights, 0)
