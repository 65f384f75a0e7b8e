"""What the add_norm kernel computes."""

from torch import Tensor
from torch.nn.functional import layer_norm

from pyqa_kernels.masking import zero_padding


def add_norm(terms: list[Tensor], scales: tuple[float, ...], lengths: Tensor) -> Tensor:
    total = scales[0] * terms[0]
    for term, scale in zip(terms[1:], scales[1:], strict=True):
        total = total.add(term, alpha=scale)
    return zero_padding(layer_norm(zero_padding(total, lengths), total.shape[2:]), lengths)
