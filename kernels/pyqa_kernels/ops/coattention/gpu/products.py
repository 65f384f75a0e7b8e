"""The two matrix products that the fused kernels are made of.

Both walk the width a chunk at a time, so registers and shared memory do not grow with it.
"""

import triton
import triton.language as tl

from pyqa_kernels.ops.coattention.gpu.blocks import load_tile, store_tile, zero_tile
from pyqa_kernels.ops.coattention.gpu.online_softmax import mask_scores


@triton.jit
def inner_products(
    left: tl.tensor,
    rows: tl.tuple,
    right: tl.tensor,
    columns: tl.tuple,
    width: tl.tensor,
    DOT: tl.constexpr,
    total: tl.tensor = None,
) -> tl.tensor:
    """left[rows] @ right[columns]^T in float32, added to total if there is one."""
    if total is None:
        total = zero_tile(rows[1].shape[0], columns[1].shape[0])
    for start in range(0, width, DOT.chunk):
        a = load_tile(left, rows, start, width, DOT.chunk)
        b = load_tile(right, columns, start, width, DOT.chunk)
        total = tl.dot(a, tl.trans(b), total, input_precision=DOT.precision)
    return total


@triton.jit
def affinity_tile(
    left: tl.tensor,
    rows: tl.tuple,
    right: tl.tensor,
    columns: tl.tuple,
    width: tl.tensor,
    DOT: tl.constexpr,
) -> tl.tensor:
    """The inner products of keys, and -inf at padding."""
    return mask_scores(inner_products(left, rows, right, columns, width, DOT), rows, columns)


@triton.jit
def accumulate(
    output: tl.tensor,
    partial: tl.tensor,
    term: tl.tuple,
    weights: tl.tensor,
    source: tl.tensor,
    width: tl.tensor,
    DOT: tl.constexpr,
    shrink: tl.tensor = None,
) -> None:
    """Adds weights @ source[inputs] to a sum over blocks, after scaling it by shrink, if given.

    term is (outputs, inputs, is_first, is_last): two blocks, and this term's place in the sum.
    Between terms the sum rests in partial, float32 memory that no other program touches; the last
    term rounds it into output. With partial None, the sum has this one term.
    """
    outputs, inputs, is_first, is_last = term
    weights = weights.to(source.dtype.element_ty)
    for start in range(0, width, DOT.chunk):
        values = load_tile(source, inputs, start, width, DOT.chunk)
        total = tl.dot(weights, values, input_precision=DOT.precision)
        if partial is None:
            store_tile(output, outputs, start, width, total)
        else:
            begun = (outputs[0], outputs[1] & (not is_first))
            earlier = load_tile(partial, begun, start, width, DOT.chunk)
            if shrink is not None:
                earlier *= shrink[:, None]
            total += earlier
            if is_last:
                store_tile(output, outputs, start, width, total)
            else:
                store_tile(partial, outputs, start, width, total)
    if partial is not None:
        tl.debug_barrier()  # Other threads of this program read what these have stored.
