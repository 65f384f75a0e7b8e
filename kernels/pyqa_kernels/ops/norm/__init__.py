"""A residual sum and its layer norm in one pass."""

from collections.abc import Sequence

from torch import Tensor

from pyqa_kernels.ops import arguments
from pyqa_kernels.ops.norm import cpu, reference


def add_norm(
    terms: Sequence[Tensor],
    lengths: arguments.Lengths,
    *,
    scales: Sequence[float] | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    backend: str | None = None,
) -> Tensor:
    """The layer norm of sum(scale * term); zero at padding.

    Every term is [B, T, d]. The scales default to 1. A `weight` and a `bias` [d] go together.
    """
    scales = (1.0,) * len(terms) if scales is None else tuple(map(float, scales))
    if not terms or len(scales) != len(terms):
        raise ValueError("there must be at least one term, and one scale for each")
    if (weight is None) != (bias is None):
        raise ValueError("give both weight and bias, or neither")
    arguments.check_sequences(["a term"] * len(terms), terms, shared_axes=3)
    backend = arguments.choose_backend(backend, terms[0])
    dtype = arguments.result_dtype(*terms)
    working = arguments.working_dtype(dtype, backend)
    output = (cpu if backend == "native" else reference).add_norm(
        [arguments.cast(term, working) for term in terms],
        scales,
        arguments.checked_lengths("lengths", lengths, terms[0], backend),
        weight,
        bias,
    )
    return arguments.cast(output, dtype)
