"""Sums over a context whose blocks are dealt out in turn to several programs, its splits.

Each split sums into its own slice of a float32 [splits, B, m, width] tensor. A later launch adds
the slices in a fixed order, which keeps results deterministic.
"""

import triton
import triton.language as tl

from pyqa_kernels.ops.coattention.gpu.blocks import (
    block_at,
    load_per_token,
    load_tile,
    locate,
    store_per_token,
    store_tile,
    zero_tile,
)
from pyqa_kernels.ops.coattention.gpu.online_softmax import empty_state, softmax_step, to_logsumexp


@triton.jit
def slice_start(split: tl.tensor, splits: tl.tensor, m: tl.tensor) -> tl.tensor:
    """The index of a split's first token in [splits, B, m]."""
    return (tl.num_programs(0) // splits).to(tl.int64) * m * split


@triton.jit
def merge_splits(
    output: tl.tensor,
    partial: tl.tensor,
    layout: tl.tuple,
    BLOCK_M: tl.constexpr,
    width: tl.tensor,
    DOT: tl.constexpr,
    logsumexp: tl.tensor = None,
    partial_logsumexp: tl.tensor = None,
) -> None:
    """Writes this program's share of its row's sum over the splits.

    layout is (splits, context blocks in the row, m, real question tokens). Given log-sum-exps,
    the slices are softmax averages, and each counts by its share of the softmax.
    """
    splits, context_blocks, m, real_m = layout
    row, split = locate(splits)
    chunks = tl.maximum(tl.cdiv(width, DOT.chunk), 1)
    for task in range(split, tl.cdiv(real_m, BLOCK_M) * chunks, splits):
        columns = block_at(row * m, task // chunks * BLOCK_M, real_m, BLOCK_M)
        start = task % chunks * DOT.chunk
        total = zero_tile(BLOCK_M, DOT.chunk)
        state = empty_state(BLOCK_M)
        for other in range(tl.minimum(splits, context_blocks)):
            block = (slice_start(other, splits, m) + columns[0], columns[1])
            tile = load_tile(partial, block, start, width, DOT.chunk)
            if logsumexp is None:
                total += tile
            else:
                score = load_per_token(partial_logsumexp, block)[:, None]
                share, shrink, state = softmax_step(score, state, 1)
                total = total * shrink[:, None] + tile * share
        store_tile(output, columns, start, width, total)
        if logsumexp is not None and start == 0:
            store_per_token(logsumexp, columns, to_logsumexp(state))
