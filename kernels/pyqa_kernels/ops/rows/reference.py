"""What the row kernels compute."""

import torch
from torch import Tensor
from torch.nn import functional


def take_rows(table: Tensor, numbers: Tensor) -> Tensor:
    rows = table.flatten(1)
    # Each device uses the op whose gradient is both fast and deterministic there.
    if table.is_cpu:
        taken = rows.index_select(0, numbers.flatten())
    else:
        taken = functional.embedding(numbers, rows)
    return taken.view(*numbers.shape, *table.shape[1:])


def embedding_bag(
    table: Tensor, numbers: Tensor, offsets: Tensor, power: float, centre: Tensor | None
) -> Tensor:
    rows, starts = table.flatten(0, -2), offsets.flatten()
    is_sparse = rows.is_leaf and rows.requires_grad
    sums = functional.embedding_bag(numbers, rows, starts, mode="sum", sparse=is_sparse)
    counts = starts.diff(append=starts.new_full((1,), len(numbers))).clamp(min=1)
    weights = counts[:, None].float() ** -power
    if centre is None:
        bags = sums * weights.to(sums.dtype)
    else:
        bags = torch.addcmul(-centre, sums, weights)
        lengths = torch.linalg.vector_norm(bags, dim=1, keepdim=True)
        bags = bags / (lengths.clamp(min=1e-12) * bags.shape[1] ** -0.5)
    return bags.view(*offsets.shape, table.shape[-1])
