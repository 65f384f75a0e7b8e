"""Taking rows by number, with a gradient that is fast, exact to float32 and repeatable."""

import math

import torch
from torch import Tensor

from pyqa_kernels import arguments
from pyqa_kernels.gather import cpu, reference


def take_rows(table: Tensor, numbers: Tensor, *, backend: str | None = None) -> Tensor:
    """`table[numbers]`, for a floating-point table and int64 numbers from 0, of any shapes."""
    if not table.is_floating_point() or table.ndim == 0 or numbers.dtype != torch.int64:
        raise TypeError("take_rows takes a floating-point table of rows, and int64 numbers")
    if numbers.device != table.device:
        raise ValueError(f"the numbers are on {numbers.device}, not {table.device}")
    native = arguments.choose_backend(backend, table) == "native"
    run = cpu if native and arguments.needs_gradient(table) else reference
    rows = run.take_rows(table.reshape(len(table), math.prod(table.shape[1:])), numbers.flatten())
    return rows.view(*numbers.shape, *table.shape[1:])
