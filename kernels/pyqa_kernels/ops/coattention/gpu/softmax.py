"""Both masked softmaxes of a given affinity, in one launch each way.

A program owns a block of columns. It first reduces them over the whole context, then reads its
share of the rows again, from the cache, to write the results.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from pyqa_kernels.ops.coattention.gpu.blocks import (
    block_at,
    locate,
    real_lengths,
    store_tile,
    tile_at,
    zero_tile,
)
from pyqa_kernels.ops.coattention.gpu.launch import ceil_div, count_splits, softmax_tile
from pyqa_kernels.ops.coattention.gpu.online_softmax import (
    empty_state,
    row_softmax,
    softmax_step,
    softmax_weights,
)


@triton.jit
def _load_real(
    tensor: tl.tensor,
    place: tl.tuple,
    i: tl.tensor,
    j: tl.tensor,
    TILE: tl.constexpr,
    fill: tl.constexpr,
) -> tl.tensor:
    """The float32 tile at (i, j), with fill at padding. place is (origin, m, real_n, real_m)."""
    origin, m, real_n, real_m = place
    pointers, mask = tile_at(tensor, block_at(origin, i, real_n, TILE.rows), j, m, TILE.columns)
    mask &= (j + tl.arange(0, TILE.columns) < real_m)[None, :]
    return tl.load(pointers, mask, other=fill).to(tl.float32)


@triton.jit
def _load_scores(
    affinity: tl.tensor, place: tl.tuple, i: tl.tensor, j: tl.tensor, TILE: tl.constexpr
) -> tl.tensor:
    return _load_real(affinity, place, i, j, TILE, -float("inf"))


@triton.jit
def _load_pair(
    pair: tl.tuple, place: tl.tuple, i: tl.tensor, j: tl.tensor, TILE: tl.constexpr
) -> tl.tuple:
    """Tiles of a softmax and of its gradient."""
    return _load_real(pair[0], place, i, j, TILE, 0.0), _load_real(pair[1], place, i, j, TILE, 0.0)


@triton.jit
def _store_real(
    tensor: tl.tensor, place: tl.tuple, n: tl.tensor, i: tl.tensor, j: tl.tensor, tile: tl.tensor
) -> None:
    """Stores the tile at (i, j), with zeros at padding even beside a NaN."""
    origin, m, real_n, real_m = place
    real_rows = i + tl.arange(0, tile.shape[0]) < real_n
    real_columns = j + tl.arange(0, tile.shape[1]) < real_m
    tile = tl.where(real_rows[:, None] & real_columns[None, :], tile, 0.0)
    store_tile(tensor, block_at(origin, i, n, tile.shape[0]), j, m, tile)


@triton.jit
def _locate_strip(
    context_lengths: tl.tensor,
    question_lengths: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    splits: tl.tensor,
    TILE: tl.constexpr,
) -> tl.tuple:
    """This program's place, first row and first column."""
    row, strip = locate(splits * tl.cdiv(m, TILE.columns))
    real_n, real_m = real_lengths(context_lengths + row, question_lengths + row, n, m)
    return (row * n, m, real_n, real_m), strip % splits * TILE.rows, strip // splits * TILE.columns


@triton.jit(do_not_specialize=["n", "m", "splits"])
def softmax_forward_kernel(
    affinity: tl.tensor,
    over_question: tl.tensor,
    over_context: tl.tensor,
    context_lengths: tl.tensor,
    question_lengths: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    splits: tl.tensor,
    TILE: tl.constexpr,
    MANY_BLOCKS: tl.constexpr,
) -> None:
    place, first_i, j = _locate_strip(context_lengths, question_lengths, n, m, splits, TILE)
    real_n, real_m = place[2], place[3]
    column_state = empty_state(TILE.columns)
    for i in range(0, real_n, TILE.rows):
        column_state = softmax_step(_load_scores(affinity, place, i, j, TILE), column_state, 0)[2]

    for i in range(first_i, n, splits * TILE.rows):
        row_state = empty_state(TILE.rows)
        if MANY_BLOCKS:
            for k in range(0, real_m, TILE.columns):
                row_state = softmax_step(_load_scores(affinity, place, i, k, TILE), row_state, 1)[2]
        scores = _load_scores(affinity, place, i, j, TILE)
        _store_real(over_question, place, n, i, j, row_softmax(scores, row_state, MANY_BLOCKS))
        _store_real(over_context, place, n, i, j, softmax_weights(scores, column_state, 0))


@triton.jit(do_not_specialize=["n", "m", "splits"])
def softmax_backward_kernel(
    over_question: tl.tensor,
    over_context: tl.tensor,
    grad_over_question: tl.tensor,
    grad_over_context: tl.tensor,
    grad_affinity: tl.tensor,
    context_lengths: tl.tensor,
    question_lengths: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    splits: tl.tensor,
    TILE: tl.constexpr,
    MANY_BLOCKS: tl.constexpr,
) -> None:
    place, first_i, j = _locate_strip(context_lengths, question_lengths, n, m, splits, TILE)
    real_n, real_m = place[2], place[3]
    by_row, by_column = (over_question, grad_over_question), (over_context, grad_over_context)
    column_terms = zero_tile(TILE.rows, TILE.columns)
    for i in range(0, real_n, TILE.rows):
        p, grad_p = _load_pair(by_column, place, i, j, TILE)
        column_terms += p * grad_p
    column_means = tl.sum(column_terms, 0)

    for i in range(first_i, n, splits * TILE.rows):
        a, grad_a = _load_pair(by_row, place, i, j, TILE)
        p, grad_p = _load_pair(by_column, place, i, j, TILE)
        if MANY_BLOCKS:
            row_means = tl.zeros([a.shape[0]], tl.float32)
            for k in range(0, real_m, TILE.columns):
                weights, grads = _load_pair(by_row, place, i, k, TILE)
                row_means += tl.sum(weights * grads, 1)
        else:
            row_means = tl.sum(a * grad_a, 1)
        grad = a * (grad_a - row_means[:, None]) + p * (grad_p - column_means[None, :])
        _store_real(grad_affinity, place, n, i, j, grad)


def _launch(kernel: Any, *tensors: Tensor) -> None:
    batch, n, m = tensors[0].shape
    tile = softmax_tile(m)
    strips = batch * ceil_div(m, tile.columns)
    splits = count_splits(strips, n, tile.rows)
    with torch.cuda.device_of(tensors[0]):
        kernel[(strips * splits,)](
            *tensors, n, m, splits, tile, m > tile.columns, enable_fp_fusion=True
        )


def softmax_forward(
    affinity: Tensor, context_lengths: Tensor, question_lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """The softmaxes over the question and over the context."""
    outputs = torch.empty_like(affinity), torch.empty_like(affinity)
    _launch(softmax_forward_kernel, affinity, *outputs, context_lengths, question_lengths)
    return outputs


def softmax_backward(
    over_question: Tensor,
    over_context: Tensor,
    grad_over_question: Tensor,
    grad_over_context: Tensor,
    context_lengths: Tensor,
    question_lengths: Tensor,
) -> Tensor:
    """The gradient of the affinity."""
    grad_affinity = torch.empty_like(over_question)
    _launch(
        softmax_backward_kernel,
        *(over_question, over_context, grad_over_question, grad_over_context, grad_affinity),
        *(context_lengths, question_lengths),
    )
    return grad_affinity
