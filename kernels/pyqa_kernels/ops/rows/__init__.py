"""Looking up a table's rows, one at a time or in bags. Gradients go through the references."""

import torch
from torch import Tensor

from pyqa_kernels.ops import arguments
from pyqa_kernels.ops.binding import cpu_kernel
from pyqa_kernels.ops.rows import reference

_take_rows = cpu_kernel(
    "take_rows", "Tensor table, Tensor? steps, Tensor numbers, Tensor(a!) output"
)
_embedding_bag = cpu_kernel(
    "embedding_bag",
    "Tensor table, Tensor numbers, Tensor offsets, float power, Tensor? centre, Tensor(a!) output",
)


def take_rows(table: Tensor, numbers: Tensor, *, backend: str | None = None) -> Tensor:
    """`table[numbers]`, for int64 numbers of any shape. A float16 table gives float32."""
    dtype = _result_dtype(table)
    if not arguments.runs_without_gradient(backend, table):
        return reference.take_rows(table, numbers).to(dtype)
    output = table.new_empty(*numbers.shape, *table.shape[1:], dtype=dtype)
    _take_rows(table.contiguous(), None, numbers.contiguous(), output)
    return output


def embedding_bag(
    table: Tensor,
    numbers: Tensor,
    offsets: Tensor,
    *,
    power: float = 1.0,
    centre: Tensor | None = None,
    backend: str | None = None,
) -> Tensor:
    """Sums each bag's rows and divides by its size to the `power`: [*offsets.shape, d].

    `offsets` say where each bag begins in `numbers`, which index the rows of `table` [..., d].
    With a `centre` [d], that is subtracted, and the result is scaled to a mean square of one.
    """
    dtype = _result_dtype(table)
    if not arguments.runs_without_gradient(backend, table):
        return reference.embedding_bag(table, numbers, offsets, power, centre).to(dtype)
    output = table.new_empty(*offsets.shape, table.shape[-1], dtype=dtype)
    given = (x.contiguous() for x in (table, numbers, offsets))
    _embedding_bag(*given, float(power), centre, output)
    return output


def _result_dtype(table: Tensor) -> torch.dtype:
    return torch.float32 if table.dtype == torch.float16 else table.dtype
