"""The reference span search: score every pair of a start and an end, and sort."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from pyqa_kernels.ops.masking import length_mask


def best_spans(
    start_logits: Tensor, end_logits: Tensor, lengths: Tensor, max_length: int, top_k: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Finds the best spans by brute force, in time and memory quadratic in the length."""
    width = start_logits.shape[1]
    dtype = torch.promote_types(start_logits.dtype, torch.float32)
    scores = start_logits.to(dtype)[:, :, None] + end_logits.to(dtype)[:, None, :]  # [B, n, n]

    positions = torch.arange(width, device=scores.device)
    sizes = positions[None, :] - positions[:, None] + 1
    exists = (sizes >= 1) & (sizes <= max_length) & length_mask(lengths, width)[:, None, :]
    scores = torch.where(exists & ~scores.isnan(), scores, -torch.inf)

    # A stable sort leaves equal scores in order of start, and then of end.
    scores = pad(scores.flatten(1), (0, top_k), value=-torch.inf)
    scores, pairs = scores.sort(dim=1, descending=True, stable=True)
    scores, pairs = scores[:, :top_k].contiguous(), pairs[:, :top_k]
    found, divisor = scores > -torch.inf, max(width, 1)
    return torch.where(found, pairs // divisor, -1), torch.where(found, pairs % divisor, -1), scores
