"""point on the C++ kernels."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pyqa_kernels.ops.arguments import needs_gradient
from pyqa_kernels.ops.binding import apply, cpu_kernel

_INPUTS = "Tensor pointers, Tensor x, Tensor lengths"
_forward = cpu_kernel("point_forward", f"{_INPUTS}, Tensor(a!) scores")
_backward = cpu_kernel(
    "point_backward", f"{_INPUTS}, Tensor grad_scores, Tensor(a!) grad_pointers, Tensor(b!) grad_x"
)


def point(*inputs: Tensor) -> Tensor:
    """Runs `point` on the C++ kernels, with the arguments of `reference.point`."""
    return apply(_Point, *inputs) if needs_gradient(*inputs) else _scores(*inputs)


def _scores(pointers: Tensor, x: Tensor, lengths: Tensor) -> Tensor:
    scores = pointers.new_empty(*pointers.shape[:2], x.shape[1])
    _forward(pointers, x, lengths, scores)
    return scores


class _Point(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        return _scores(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_scores: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        grads = [torch.empty_like(tensor) for tensor in inputs[:2]]
        _backward(*inputs, grad_scores.contiguous(), *grads)
        return *grads, None
