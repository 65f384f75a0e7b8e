"""Coattention's backward pass, which recomputes the affinity L tile by tile.

With A = softmax_m(L), P = softmax_n(L), S = P^T C, and the results U = A Q and V = A S:

    dS = A^T dV          dA = dU Q^T + dV S^T          dQ = A^T dU
    dC = P dS            dP = C dS^T
    dL = A * (dA - sum_m(A * dA)) + P * (dP - sum_n(P * dP))

The last sum equals sum_d(S * dS), so it needs no pass over the context.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pyqa_kernels.ops.coattention.gpu.blocks import (
    aligned,
    block_at,
    clear_padding,
    load_per_token,
    load_tile,
    locate,
    real_lengths,
    zero_tile,
)
from pyqa_kernels.ops.coattention.gpu.launch import FusedLaunch
from pyqa_kernels.ops.coattention.gpu.online_softmax import (
    empty_state,
    from_logsumexp,
    row_softmax,
    softmax_step,
    softmax_weights,
)
from pyqa_kernels.ops.coattention.gpu.products import accumulate, affinity_tile, inner_products
from pyqa_kernels.ops.coattention.gpu.splits import merge_splits, slice_start

# The stages, as bits of the kernel's `stages` argument.
GRAD_SUMMARIES = tl.constexpr(1)
MERGE_SUMMARIES = tl.constexpr(2)
GRAD_INPUTS = tl.constexpr(4)
MERGE_INPUTS = tl.constexpr(8)


@triton.jit
def _grad_over_question(
    factors: tl.tuple, rows: tl.tuple, columns: tl.tuple, width: tl.tensor, DOT: tl.constexpr
) -> tl.tensor:
    """A tile of dA, from (dU, Q, dV, S)."""
    grad_attended, question, grad_coattended, summaries = factors
    direct = inner_products(grad_attended, rows, question, columns, width, DOT)
    return inner_products(grad_coattended, rows, summaries, columns, width, DOT, direct)


@triton.jit
def _column_means(
    summaries: tl.tensor,
    grad_summaries: tl.tensor,
    columns: tl.tuple,
    width: tl.tensor,
    DOT: tl.constexpr,
) -> tl.tensor:
    """sum_n(P * dP) for a block of the question."""
    total = zero_tile(columns[1].shape[0], DOT.chunk)
    for start in range(0, width, DOT.chunk):
        values = load_tile(summaries, columns, start, width, DOT.chunk)
        grads = load_tile(grad_summaries, columns, start, width, DOT.chunk)
        total += values.to(tl.float32) * grads.to(tl.float32)
    return tl.sum(total, 1)


@triton.jit(do_not_specialize=FusedLaunch.SCALARS)
def coattention_backward_kernel(
    context: tl.tensor,
    question: tl.tensor,
    context_keys: tl.tensor,
    question_keys: tl.tensor,
    context_lengths: tl.tensor,
    question_lengths: tl.tensor,
    summaries: tl.tensor,
    logsumexp: tl.tensor,
    grad_attended: tl.tensor,
    grad_coattended: tl.tensor,
    grad_context: tl.tensor,
    grad_question: tl.tensor,
    grad_context_keys: tl.tensor,
    grad_question_keys: tl.tensor,
    grad_summaries: tl.tensor,
    partial_context: tl.tensor,
    partial_question: tl.tensor,
    partial_context_keys: tl.tensor,
    partial_question_keys: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    width: tl.tensor,
    key_width: tl.tensor,
    splits: tl.tensor,
    stages: tl.tensor,
    DOT: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_M: tl.constexpr,
) -> None:
    MANY_BLOCKS: tl.constexpr = partial_context is not None
    width, key_width = aligned(width, DOT.alignment), aligned(key_width, DOT.alignment)
    row, split = locate(splits)
    real_n, real_m = real_lengths(context_lengths + row, question_lengths + row, n, m)
    layout = (splits, tl.cdiv(real_n, BLOCK_N), m, real_m)
    first_i = split * BLOCK_N
    stop_j = real_m if MANY_BLOCKS else 1  # A constant removes the loops over the question.
    # dS is finished before dQ starts, so they take turns in one partial sum.
    own_values = partial_question + slice_start(split, splits, m) * width
    own_keys = partial_question_keys + slice_start(split, splits, m) * key_width

    if stages & GRAD_SUMMARIES:
        for i in range(first_i, real_n, splits * BLOCK_N):
            rows = block_at(row * n, i, real_n, BLOCK_N)
            state = empty_state(BLOCK_N)
            if MANY_BLOCKS:
                for j in range(0, stop_j, BLOCK_M):
                    columns = block_at(row * m, j, real_m, BLOCK_M)
                    scores = affinity_tile(
                        context_keys, rows, question_keys, columns, key_width, DOT
                    )
                    _, _, state = softmax_step(scores, state, 1)
            for j in range(0, stop_j, BLOCK_M):
                columns = block_at(row * m, j, real_m, BLOCK_M)
                scores = affinity_tile(context_keys, rows, question_keys, columns, key_width, DOT)
                a = row_softmax(scores, state, MANY_BLOCKS)
                over_n = (columns, rows, i == first_i, (splits == 1) & (i + BLOCK_N >= real_n))
                accumulate(grad_summaries, own_values, over_n, a.T, grad_coattended, width, DOT)

    if (stages & MERGE_SUMMARIES != 0) & (splits > 1):
        merge_splits(grad_summaries, partial_question, layout, BLOCK_M, width, DOT)

    if stages & GRAD_INPUTS:
        factors = (grad_attended, question, grad_coattended, summaries)
        if not MANY_BLOCKS:
            columns = block_at(row * m, 0, real_m, BLOCK_M)
            column_means = _column_means(summaries, grad_summaries, columns, width, DOT)
        for i in range(first_i, real_n, splits * BLOCK_N):
            rows = block_at(row * n, i, real_n, BLOCK_N)
            state = empty_state(BLOCK_N)
            row_means = tl.zeros([BLOCK_N], tl.float32)  # sum_m(A * dA)
            if MANY_BLOCKS:
                for j in range(0, stop_j, BLOCK_M):
                    columns = block_at(row * m, j, real_m, BLOCK_M)
                    scores = affinity_tile(
                        context_keys, rows, question_keys, columns, key_width, DOT
                    )
                    a, shrink, state = softmax_step(scores, state, 1)
                    grad_a = _grad_over_question(factors, rows, columns, width, DOT)
                    row_means = row_means * shrink + tl.sum(a * grad_a, 1)
            for j in range(0, stop_j, BLOCK_M):
                columns = block_at(row * m, j, real_m, BLOCK_M)
                over_n = (columns, rows, i == first_i, (splits == 1) & (i + BLOCK_N >= real_n))
                over_m = (rows, columns, j == 0, j + BLOCK_M >= real_m)
                # The terms of dL come last: a product with all of them in registers would spill.
                scores = affinity_tile(context_keys, rows, question_keys, columns, key_width, DOT)
                a = row_softmax(scores, state, MANY_BLOCKS)
                accumulate(grad_question, own_values, over_n, a.T, grad_attended, width, DOT)
                p = softmax_weights(scores, from_logsumexp(load_per_token(logsumexp, columns)), 0)
                accumulate(grad_context, partial_context, over_m, p, grad_summaries, width, DOT)

                grad_a = _grad_over_question(factors, rows, columns, width, DOT)
                grad_p = inner_products(context, rows, grad_summaries, columns, width, DOT)
                if MANY_BLOCKS:
                    column_means = _column_means(summaries, grad_summaries, columns, width, DOT)
                else:
                    row_means = tl.sum(a * grad_a, 1)
                grad_l = a * (grad_a - row_means[:, None]) + p * (grad_p - column_means[None, :])
                accumulate(
                    grad_question_keys, own_keys, over_n, grad_l.T, context_keys, key_width, DOT
                )
                accumulate(
                    grad_context_keys,
                    partial_context_keys,
                    over_m,
                    grad_l,
                    question_keys,
                    key_width,
                    DOT,
                )
        clear_padding(grad_context, real_n, n, splits, width)
        clear_padding(grad_question, real_m, m, splits, width)
        clear_padding(grad_context_keys, real_n, n, splits, key_width)
        clear_padding(grad_question_keys, real_m, m, splits, key_width)

    if (stages & MERGE_INPUTS != 0) & (splits > 1):
        merge_splits(grad_question, partial_question, layout, BLOCK_M, width, DOT)
        merge_splits(grad_question_keys, partial_question_keys, layout, BLOCK_M, key_width, DOT)


def backward(
    context: Tensor,
    question: Tensor,
    context_keys: Tensor,
    question_keys: Tensor,
    context_lengths: Tensor,
    question_lengths: Tensor,
    summaries: Tensor,
    column_logsumexp: Tensor,
    grad_attended: Tensor,
    grad_coattended: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The gradients of the first four arguments."""
    grad_context, grad_question, grad_context_keys, grad_question_keys, grad_summaries = (
        torch.empty_like(x) for x in (context, question, context_keys, question_keys, summaries)
    )
    launch = FusedLaunch(context, question_keys)
    launch.run(
        coattention_backward_kernel,
        (GRAD_SUMMARIES, MERGE_SUMMARIES, GRAD_INPUTS, MERGE_INPUTS),
        *(context, question, context_keys, question_keys, context_lengths, question_lengths),
        *(summaries, column_logsumexp, grad_attended, grad_coattended),
        *(grad_context, grad_question, grad_context_keys, grad_question_keys, grad_summaries),
        launch.partial_over_question(grad_context),
        launch.partial_over_context(grad_question),
        launch.partial_over_question(grad_context_keys),
        launch.partial_over_context(grad_question_keys),
    )
    return grad_context, grad_question, grad_context_keys, grad_question_keys
