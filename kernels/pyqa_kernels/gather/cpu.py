"""take_rows, with its gradient on the C++ kernel."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pyqa_kernels.arguments import cast, working_dtype
from pyqa_kernels.gather import reference
from pyqa_kernels.native import cpu_kernel

_sum_rows = cpu_kernel("sum_rows", "Tensor rows, Tensor destinations, Tensor(a!) sums")


def take_rows(table: Tensor, numbers: Tensor) -> Tensor:
    return _TakeRows.apply(table, numbers.contiguous())


class _TakeRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, numbers: Tensor) -> Tensor:
        ctx.table_shape = table.shape
        ctx.save_for_backward(numbers)
        return reference.take_rows(table, numbers)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        rows = cast(grad_output, working_dtype(grad_output.dtype, "native"))
        sums = rows.new_empty(ctx.table_shape)
        _sum_rows(rows, *ctx.saved_tensors, sums)
        return cast(sums, grad_output.dtype), None
