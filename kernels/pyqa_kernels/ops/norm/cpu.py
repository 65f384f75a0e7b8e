"""add_norm on the C++ kernels."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pyqa_kernels.ops.arguments import cast, needs_gradient
from pyqa_kernels.ops.binding import apply, cpu_kernel
from pyqa_kernels.ops.norm import reference

_forward = cpu_kernel(
    "add_norm_forward",
    "Tensor[] terms, float[] scales, Tensor lengths, Tensor? weight, Tensor? bias,"
    " Tensor(a!) output, Tensor(b!)? gains",
)
_backward = cpu_kernel(
    "add_norm_backward",
    "Tensor output, Tensor gains, float[] scales, Tensor lengths, Tensor grad_output,"
    " Tensor(a!)[] grad_terms",
)


def add_norm(
    terms: list[Tensor],
    scales: tuple[float, ...],
    lengths: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
) -> Tensor:
    if needs_gradient(*terms, weight, bias):
        return reference.affine(apply(_AddNorm, scales, lengths, *terms), lengths, weight, bias)
    output = torch.empty_like(terms[0])
    affine = (None if x is None else cast(x, torch.float32) for x in (weight, bias))
    _forward(terms, scales, lengths, *affine, output, None)
    return output


class _AddNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scales: tuple[float, ...], lengths: Tensor, *terms: Tensor) -> Tensor:
        output = torch.empty_like(terms[0])
        gains = output.new_empty(output.shape[:2], dtype=torch.float32)
        _forward(list(terms), scales, lengths, None, None, output, gains)
        ctx.scales = scales
        ctx.save_for_backward(output, gains, lengths)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        output, gains, lengths = ctx.saved_tensors
        # Terms with the same scale have the same gradient, so it is computed once.
        grads = {scale: torch.empty_like(output) for scale in dict.fromkeys(ctx.scales)}
        _backward(output, gains, tuple(grads), lengths, grad_output.contiguous(), [*grads.values()])
        return None, None, *(grads[scale] for scale in ctx.scales)
