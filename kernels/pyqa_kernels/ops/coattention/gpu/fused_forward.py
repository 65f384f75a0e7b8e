"""Coattention's forward pass. The affinity exists only as tiles in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pyqa_kernels.ops.coattention.gpu.blocks import (
    aligned,
    block_at,
    clear_padding,
    locate,
    real_lengths,
    store_per_token,
)
from pyqa_kernels.ops.coattention.gpu.launch import FusedLaunch
from pyqa_kernels.ops.coattention.gpu.online_softmax import empty_state, softmax_step, to_logsumexp
from pyqa_kernels.ops.coattention.gpu.products import accumulate, affinity_tile
from pyqa_kernels.ops.coattention.gpu.splits import merge_splits, slice_start

# The stages, as bits of the kernel's `stages` argument.
SUMMARISE = tl.constexpr(1)
MERGE_SUMMARIES = tl.constexpr(2)
ATTEND = tl.constexpr(4)


@triton.jit(do_not_specialize=FusedLaunch.SCALARS)
def coattention_forward_kernel(
    context: tl.tensor,
    question: tl.tensor,
    context_keys: tl.tensor,
    question_keys: tl.tensor,
    context_lengths: tl.tensor,
    question_lengths: tl.tensor,
    attended: tl.tensor,
    coattended: tl.tensor,
    summaries: tl.tensor,
    logsumexp: tl.tensor,
    partial_attended: tl.tensor,
    partial_coattended: tl.tensor,
    partial_summaries: tl.tensor,
    partial_logsumexp: tl.tensor,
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
    MANY_BLOCKS: tl.constexpr = partial_attended is not None
    width, key_width = aligned(width, DOT.alignment), aligned(key_width, DOT.alignment)
    row, split = locate(splits)
    real_n, real_m = real_lengths(context_lengths + row, question_lengths + row, n, m)
    own_slice = slice_start(split, splits, m)
    first_i = split * BLOCK_N
    stop_j = real_m if MANY_BLOCKS else 1  # A constant removes the loops over the question.

    if stages & SUMMARISE:  # summaries = softmax_n(L)^T @ context
        own_summaries = partial_summaries + own_slice * width
        for j in range(0, stop_j, BLOCK_M):
            columns = block_at(row * m, j, real_m, BLOCK_M)
            state = empty_state(BLOCK_M)
            for i in range(first_i, real_n, splits * BLOCK_N):
                rows = block_at(row * n, i, real_n, BLOCK_N)
                scores = affinity_tile(context_keys, rows, question_keys, columns, key_width, DOT)
                weights, shrink, state = softmax_step(scores, state, 0)
                term = (columns, rows, i == first_i, (splits == 1) & (i + BLOCK_N >= real_n))
                accumulate(summaries, own_summaries, term, weights.T, context, width, DOT, shrink)
            store_per_token(partial_logsumexp + own_slice, columns, to_logsumexp(state))

    if (stages & MERGE_SUMMARIES != 0) & (splits > 1):
        layout = (splits, tl.cdiv(real_n, BLOCK_N), m, real_m)
        merge_splits(
            summaries, partial_summaries, layout, BLOCK_M, width, DOT, logsumexp, partial_logsumexp
        )

    if stages & ATTEND:  # attended, coattended = softmax_m(L) @ (question, summaries)
        for i in range(first_i, real_n, splits * BLOCK_N):
            rows = block_at(row * n, i, real_n, BLOCK_N)
            state = empty_state(BLOCK_N)
            for j in range(0, stop_j, BLOCK_M):
                columns = block_at(row * m, j, real_m, BLOCK_M)
                scores = affinity_tile(context_keys, rows, question_keys, columns, key_width, DOT)
                weights, shrink, state = softmax_step(scores, state, 1)
                term = (rows, columns, j == 0, j + BLOCK_M >= real_m)
                accumulate(attended, partial_attended, term, weights, question, width, DOT, shrink)
                accumulate(
                    coattended, partial_coattended, term, weights, summaries, width, DOT, shrink
                )
        clear_padding(attended, real_n, n, splits, width)
        clear_padding(coattended, real_n, n, splits, width)
        clear_padding(summaries, real_m, m, splits, width)
        clear_padding(logsumexp, real_m, m, splits, 1)


def forward(
    context: Tensor,
    question: Tensor,
    context_keys: Tensor,
    question_keys: Tensor,
    context_lengths: Tensor,
    question_lengths: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Both results, then the summaries and column log-sum-exps that the backward pass needs."""
    attended, coattended = torch.empty_like(context), torch.empty_like(context)
    summaries = torch.empty_like(question)
    logsumexp = question.new_empty(question.shape[:2], dtype=torch.float32)
    launch = FusedLaunch(context, question_keys)
    launch.run(
        coattention_forward_kernel,
        (SUMMARISE, MERGE_SUMMARIES, ATTEND),
        *(context, question, context_keys, question_keys, context_lengths, question_lengths),
        *(attended, coattended, summaries, logsumexp),
        launch.partial_over_question(attended),
        launch.partial_over_question(coattended),
        launch.partial_over_context(summaries),
        launch.partial_over_context(logsumexp),  # Without splits, this is logsumexp itself.
    )
    return attended, coattended, summaries, logsumexp
