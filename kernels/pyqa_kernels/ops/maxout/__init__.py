"""The activation of Goodfellow et al.'s maxout networks."""

import torch
from torch import Tensor

from pyqa_kernels.ops import arguments
from pyqa_kernels.ops.maxout import cpu, reference

_LARGEST_POOL = 256


def maxout(
    x: Tensor,
    lengths: arguments.Lengths,
    pool: int,
    *,
    shifts: Tensor | None = None,
    backend: str | None = None,
) -> Tensor:
    """x [B, T, pool * d] -> [B, T, d]: the largest of its `pool` pieces, and zero at padding.

    `shifts` [B, 1, pool * d] are first added at every position. The first of equal pieces wins.
    """
    arguments.check_sequences(["x"], [x])
    if not 1 <= pool <= _LARGEST_POOL or x.shape[2] % pool:
        raise ValueError(
            f"pool must be from 1 to {_LARGEST_POOL} and divide {x.shape[2]}, not {pool}"
        )
    shifts = x.new_zeros(len(x), 1, x.shape[2]) if shifts is None else shifts
    arguments.check_sequences(("x", "shifts"), (x, shifts))
    arguments.check_shape("shifts", shifts, len(x), 1, x.shape[2])
    backend, dtype = arguments.choose_backend(backend, x), arguments.result_dtype(x, shifts)
    output = (cpu if backend == "native" else reference).maxout(
        arguments.cast(x, arguments.working_dtype(dtype, backend)),
        arguments.cast(shifts, torch.promote_types(dtype, torch.float32)),
        arguments.checked_lengths("lengths", lengths, x, backend),
        pool,
    )
    return arguments.cast(output, dtype)
