"""The LSTM on the C++ kernels."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pyqa_kernels.ops.arguments import needs_gradient
from pyqa_kernels.ops.binding import RECORDER, cpu_kernel

_THREADS_AT_IMPORT = torch.get_num_threads()  # torch.compile cannot trace that call.
_ROWS_PER_THREAD = 24
_INPUTS = "Tensor x, Tensor lengths, Tensor[] weights, SymInt shares"
_forward = cpu_kernel("lstm_forward", f"{_INPUTS}, Tensor(a!) output, Tensor(b!)? slopes")
_backward = cpu_kernel(
    "lstm_backward",
    f"{_INPUTS}, Tensor output, Tensor slopes, Tensor grad_output,"
    " Tensor(a!)[] grad_x, Tensor(b!)[] grad_weights",
)


def lstm(x: Tensor, lengths: Tensor, weights: list[Tensor]) -> Tensor:
    shares = _shares(x.shape[0], len(weights) // 4)
    if needs_gradient(x, *weights):
        return _Lstm.apply(x, lengths, shares, *weights)
    return _output(x, lengths, weights, shares, None)


def _hidden(weights: Sequence[Tensor]) -> int:
    return weights[2].shape[0] // 4


def _shares(batch: int, directions: int) -> int:
    """How many slices to split the batch into. Each task runs one direction of one slice."""
    if torch.compiler.is_compiling():
        threads = _THREADS_AT_IMPORT
    else:  # A recording must suit any batch.
        threads = 1 if RECORDER.get() else torch.get_num_threads()
    if batch >= _ROWS_PER_THREAD * threads:
        return threads  # Each thread then gets the same rows as in the other ops.
    return max(1, min(batch, threads // math.gcd(threads, directions)))


def _output(
    x: Tensor, lengths: Tensor, weights: list[Tensor], shares: int, slopes: Tensor | None
) -> Tensor:
    output = x.new_empty(*x.shape[:2], len(weights) // 4 * _hidden(weights))
    _forward(x, lengths, weights, shares, output, slopes)
    return output


class _Lstm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, lengths: Tensor, shares: int, *weights: Tensor) -> Tensor:
        padded_hidden = (_hidden(weights) + 15) // 16 * 16
        slopes = x.new_empty(len(weights) // 4, x.shape[0] * x.shape[1], 6 * padded_hidden)
        output = _output(x, lengths, list(weights), shares, slopes)
        ctx.shares = shares
        ctx.save_for_backward(x, lengths, output, slopes, *weights)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        x, lengths, output, slopes, *weights = ctx.saved_tensors
        grad_x = [torch.empty_like(x) for _ in range(len(slopes) * ctx.needs_input_grad[0])]
        grad_weights = [torch.empty_like(weight) for weight in weights]
        grad_output = grad_output.contiguous()
        _backward(
            x, lengths, weights, ctx.shares, output, slopes, grad_output, grad_x, grad_weights
        )
        if len(grad_x) == 2:
            grad_x[0] += grad_x[1]
        return grad_x[0] if grad_x else None, None, None, *grad_weights
