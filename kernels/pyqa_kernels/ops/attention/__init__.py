"""One-way attention over rows of different lengths."""

from torch import Tensor

from pyqa_kernels.ops import arguments
from pyqa_kernels.ops.attention import cpu, gpu, reference


def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    query_lengths: arguments.Lengths,
    key_lengths: arguments.Lengths,
    *,
    heads: int = 1,
    scale: float | None = None,
    backend: str | None = None,
) -> Tensor:
    """softmax(scale * queries @ keys^T) @ values, zero at padding and for rows without keys.

    queries [B, n, k], keys [B, m, k], values [B, m, d] -> [B, n, d]. Each head takes its own
    stretch of k and of d. `scale` defaults to a head's key width to the power -1/2.
    """
    arguments.check_sequences(("queries", "keys", "values"), (queries, keys, values))
    arguments.check_shape("keys", keys, *values.shape[:2], queries.shape[2])
    if heads < 1 or queries.shape[2] % heads or values.shape[2] % heads:
        raise ValueError(f"{heads} heads do not divide the widths of the keys and the values")
    scale = max(queries.shape[2] // heads, 1) ** -0.5 if scale is None else scale
    if not scale > 0:
        raise ValueError(f"scale must be positive, not {scale}")
    chosen = arguments.choose_backend(backend, queries)
    dtype = arguments.result_dtype(queries, keys, values)
    working = arguments.working_dtype(dtype, chosen)
    run = cpu.attention if chosen == "native" else reference.attention if backend else gpu.attention
    output = run(
        arguments.cast(queries, working),
        arguments.cast(keys, working),
        arguments.cast(values, working),
        arguments.checked_lengths("query_lengths", query_lengths, queries, chosen),
        arguments.checked_lengths("key_lengths", key_lengths, keys, chosen),
        heads,
        scale,
    )
    return arguments.cast(output, dtype)
