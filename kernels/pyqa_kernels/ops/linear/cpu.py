"""The linear layer on the C++ kernels."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pyqa_kernels.ops.arguments import cast, needs_gradient
from pyqa_kernels.ops.binding import apply, cpu_kernel

_INPUTS = "Tensor[] inputs, int[] terms, Tensor lengths, Tensor weight"
_forward = cpu_kernel(
    "linear_forward",
    f"{_INPUTS}, Tensor? bias, str activation, Tensor(a!) output, Tensor(b!)? slopes",
)
_backward = cpu_kernel(
    "linear_backward",
    f"{_INPUTS}, Tensor? slopes, Tensor grad_output,"
    " Tensor(a!)[] grad_inputs, Tensor(b!) grad_weight, Tensor(c!) grad_bias",
)


def linear(
    inputs: list[Tensor],
    terms: list[tuple[int, int]],
    lengths: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str,
    outputs: int,
) -> Tensor:
    numbers = sum(terms, ())
    bias = None if bias is None else cast(bias, torch.float32)
    if needs_gradient(weight, bias, *inputs):
        return apply(_Linear, numbers, lengths, activation, outputs, weight, bias, *inputs)
    output = _empty_output(inputs[0], outputs)
    _forward(inputs, numbers, lengths, weight, bias, activation, output, None)
    return output


def _empty_output(x: Tensor, outputs: int) -> Tensor:
    return x.new_empty(*x.shape[:2], outputs)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        terms: tuple[int, ...],
        lengths: Tensor,
        activation: str,
        outputs: int,
        weight: Tensor,
        bias: Tensor | None,
        *inputs: Tensor,
    ) -> Tensor:
        output = _empty_output(inputs[0], outputs)
        slopes = None if activation == "none" else torch.empty_like(output)
        _forward(list(inputs), terms, lengths, weight, bias, activation, output, slopes)
        ctx.terms, ctx.has_bias = terms, bias is not None
        ctx.save_for_backward(lengths, weight, slopes, *inputs)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        lengths, weight, slopes, *inputs = ctx.saved_tensors
        wanted = any(ctx.needs_input_grad[-len(inputs) :])
        grad_inputs = [torch.empty_like(x) for x in inputs] if wanted else []
        grad_weight, grad_bias = torch.empty_like(weight), weight.new_empty(weight.shape[0])
        grads = (grad_output.contiguous(), grad_inputs, grad_weight, grad_bias)
        _backward(inputs, ctx.terms, lengths, weight, slopes, *grads)
        of_parameters = (grad_weight, grad_bias if ctx.has_bias else None)
        return (
            None,
            None,
            None,
            None,
            *of_parameters,
            *(grad_inputs if wanted else [None for _ in inputs]),
        )
