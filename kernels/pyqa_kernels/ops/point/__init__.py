"""Scoring every position against a few vectors."""

import torch
from torch import Tensor

from pyqa_kernels.ops import arguments
from pyqa_kernels.ops.point import cpu, reference


def point(
    pointers: Tensor, x: Tensor, lengths: arguments.Lengths, *, backend: str | None = None
) -> Tensor:
    """pointers [B, k, d] @ x [B, n, d]^T -> [B, k, n], zero at padding.

    The result is at least float32, under autocast too, since logits would tie in half precision.
    """
    arguments.check_sequences(("pointers", "x"), (pointers, x))
    if pointers.shape[2] != x.shape[2]:
        raise ValueError(f"the pointers are {pointers.shape[2]} wide, not {x.shape[2]}")
    backend = arguments.choose_backend(backend, x)
    return (cpu if backend == "native" else reference).point(
        arguments.cast(pointers, torch.promote_types(x.dtype, torch.float32)),
        arguments.cast(x, arguments.working_dtype(x.dtype, backend)),
        arguments.checked_lengths("lengths", lengths, x, backend),
    )
