"""What the point kernel computes."""

import torch
from torch import Tensor

from pyqa_kernels.ops.masking import zero_padding


def point(pointers: Tensor, x: Tensor, lengths: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):
        return pointers @ zero_padding(x, lengths).to(pointers.dtype).mT
