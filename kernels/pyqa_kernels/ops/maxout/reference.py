"""What the maxout kernel computes."""

from torch import Tensor

from pyqa_kernels.ops.masking import zero_padding


def maxout(x: Tensor, shifts: Tensor, lengths: Tensor, pool: int) -> Tensor:
    pieces = (zero_padding(x, lengths) + shifts).unflatten(2, (pool, -1))
    return zero_padding(pieces.max(2).values, lengths)
