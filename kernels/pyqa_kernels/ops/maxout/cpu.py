"""maxout on the C++ kernels."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pyqa_kernels.ops.arguments import needs_gradient
from pyqa_kernels.ops.binding import apply, cpu_kernel

_forward = cpu_kernel(
    "maxout_forward",
    "Tensor x, Tensor shifts, Tensor lengths, SymInt pool, Tensor(a!) output, Tensor(b!)? winners",
)
_backward = cpu_kernel(
    "maxout_backward",
    "Tensor winners, Tensor lengths, SymInt pool, Tensor grad_output,"
    " Tensor(a!) grad_x, Tensor(b!) grad_shifts",
)


def maxout(x: Tensor, shifts: Tensor, lengths: Tensor, pool: int) -> Tensor:
    if needs_gradient(x, shifts):
        return apply(_Maxout, x, shifts, lengths, pool)
    _forward(x, shifts, lengths, pool, output := _empty_output(x, pool), None)
    return output


def _empty_output(x: Tensor, pool: int) -> Tensor:
    return x.new_empty(*x.shape[:2], x.shape[2] // pool)


class _Maxout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, shifts: Tensor, lengths: Tensor, pool: int) -> Tensor:
        output, winners = _empty_output(x, pool), _empty_output(x, pool)
        _forward(x, shifts, lengths, pool, output, winners)
        ctx.pool = pool
        ctx.save_for_backward(winners, lengths)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        winners, lengths = ctx.saved_tensors
        batch, steps, width = winners.shape
        grad_x = winners.new_empty(batch, steps, ctx.pool * width)
        grad_shifts = winners.new_empty(batch, 1, ctx.pool * width, dtype=torch.float32)
        _backward(winners, lengths, ctx.pool, grad_output.contiguous(), grad_x, grad_shifts)
        return grad_x, grad_shifts, None, None
