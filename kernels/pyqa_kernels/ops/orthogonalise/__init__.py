"""Approximate orthogonalisation of matrices, which is the costly part of the Muon optimiser."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pyqa_kernels.ops import arguments
from pyqa_kernels.ops.binding import cpu_kernel
from pyqa_kernels.ops.orthogonalise import reference

_kernel = cpu_kernel("orthogonalise", "Tensor[] matrices, bool in_bfloat16, Tensor(a!)[] results")


@torch.no_grad()
def orthogonalise(
    matrices: Sequence[Tensor], dtype: torch.dtype = torch.float32, *, backend: str | None = None
) -> list[Tensor]:
    """Each float32 matrix with its singular values moved near 1, computing in `dtype`."""
    if any(matrix.ndim != 2 or matrix.dtype != torch.float32 for matrix in matrices):
        raise ValueError("orthogonalise takes two-dimensional float32 tensors")
    if dtype not in (torch.float32, torch.bfloat16):
        raise TypeError(f"dtype must be float32 or bfloat16, not {dtype}")
    if not matrices:
        return []
    if arguments.choose_backend(backend, matrices[0]) == "reference":
        with torch.autocast(matrices[0].device.type, enabled=False):
            return reference.orthogonalise(matrices, dtype)
    sources = [matrix.contiguous() for matrix in matrices]
    results = [torch.empty_like(source) for source in sources]
    _kernel(sources, arguments.working_dtype(dtype, "native") == torch.bfloat16, results)
    return results
