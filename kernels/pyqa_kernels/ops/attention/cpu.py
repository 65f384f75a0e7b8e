"""Attention on the C++ kernels."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pyqa_kernels.ops.arguments import needs_gradient
from pyqa_kernels.ops.binding import apply, cpu_kernel

_INPUTS = (
    "Tensor queries, Tensor keys, Tensor values, Tensor query_lengths, Tensor key_lengths,"
    " int heads, float scale"
)
_forward = cpu_kernel("attention_forward", f"{_INPUTS}, Tensor(a!) output")
_backward = cpu_kernel(
    "attention_backward",
    f"{_INPUTS}, Tensor grad_output,"
    " Tensor(a!) grad_queries, Tensor(b!) grad_keys, Tensor(c!) grad_values",
)


def attention(*inputs: Any) -> Tensor:
    """Runs attention on the C++ kernels, with the arguments of `reference.attention`."""
    return apply(_Attention, *inputs) if needs_gradient(*inputs[:3]) else _output(*inputs)


def _output(queries: Tensor, keys: Tensor, values: Tensor, *rest: Any) -> Tensor:
    output = values.new_empty(*queries.shape[:2], values.shape[2])
    _forward(queries, keys, values, *rest, output)
    return output


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        *tensors, ctx.heads, ctx.scale = inputs
        ctx.save_for_backward(*tensors)
        return _output(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        tensors = ctx.saved_tensors
        grads = [torch.empty_like(tensor) for tensor in tensors[:3]]
        _backward(*tensors, ctx.heads, ctx.scale, grad_output.contiguous(), *grads)
        return *grads, None, None, None, None
