"""What the span_logits kernel computes."""

import torch
from torch import Tensor

from pyqa_kernels.ops.masking import length_mask


def span_logits(scores: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    is_real = length_mask(lengths, scores.shape[2])
    start, end, doubt = scores.unbind(1)
    start, end = torch.where(is_real, start, -torch.inf), torch.where(is_real, end, -torch.inf)
    return start, end, (start.detach().softmax(1) * doubt).sum(1)
