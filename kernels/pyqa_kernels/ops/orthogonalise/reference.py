"""What the orthogonalise kernel computes: Jordan et al.'s five Newton-Schulz steps."""

from collections.abc import Sequence

import torch
from torch import Tensor


def orthogonalise(matrices: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    # Matrices of one shape go together, which saves launches on a GPU.
    results: dict[int, Tensor] = {}
    for shape in dict.fromkeys(matrix.shape for matrix in matrices):
        numbers = [number for number, matrix in enumerate(matrices) if matrix.shape == shape]
        x = torch.stack([matrices[number] for number in numbers])
        stepped = _steps(x, dtype) if shape[0] <= shape[1] else _steps(x.mT, dtype).mT
        results.update(zip(numbers, stepped.float(), strict=True))
    return [results[number] for number in range(len(matrices))]


def _steps(x: Tensor, dtype: torch.dtype) -> Tensor:
    x = (x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x
