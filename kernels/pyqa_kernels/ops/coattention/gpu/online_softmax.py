"""A softmax taken one tile at a time, in float32.

Its state is a pair of vectors: the largest score so far and the sum of exp(score - largest).
Masked scores are -inf. Where every score is masked, every weight is zero.
"""

import triton
import triton.language as tl


@triton.jit
def mask_scores(scores: tl.tensor, rows: tl.tuple, columns: tl.tuple) -> tl.tensor:
    return tl.where(rows[1][:, None] & columns[1][None, :], scores.to(tl.float32), -float("inf"))


@triton.jit
def empty_state(SIZE: tl.constexpr) -> tl.tuple:
    return tl.full([SIZE], -float("inf"), tl.float32), tl.zeros([SIZE], tl.float32)


@triton.jit
def _shift(peak: tl.tensor) -> tl.tensor:
    """What to subtract from scores: the peak, unless that would give -inf - -inf."""
    return tl.where(peak == -float("inf"), 0.0, peak)


@triton.jit
def _divisor(total: tl.tensor) -> tl.tensor:
    return tl.where(total == 0.0, 1.0, total)


@triton.jit
def softmax_step(scores: tl.tensor, state: tl.tuple, AXIS: tl.constexpr) -> tl.tuple:
    """Takes in one more tile.

    Returns its weights among all scores so far, the factor by which the weights of earlier tiles
    shrink, and the new state.
    """
    old_peak, old_total = state
    peak = tl.maximum(old_peak, tl.max(scores, AXIS))
    weights = tl.exp(scores - tl.expand_dims(_shift(peak), AXIS))
    carried = old_total * tl.exp(old_peak - _shift(peak))
    total = carried + tl.sum(weights, AXIS)
    scale = 1.0 / _divisor(total)
    return weights * tl.expand_dims(scale, AXIS), carried * scale, (peak, total)


@triton.jit
def softmax_weights(scores: tl.tensor, state: tl.tuple, AXIS: tl.constexpr) -> tl.tensor:
    """The weights of a tile that the state has already taken in."""
    peak, total = state
    weights = tl.exp(scores - tl.expand_dims(_shift(peak), AXIS))
    return weights * tl.expand_dims(1.0 / _divisor(total), AXIS)


@triton.jit
def row_softmax(scores: tl.tensor, state: tl.tuple, MANY_BLOCKS: tl.constexpr) -> tl.tensor:
    """A tile's softmax over the question. The state is empty if the tile spans the question."""
    if MANY_BLOCKS:
        weights = softmax_weights(scores, state, 1)
    else:
        weights, _, _ = softmax_step(scores, state, 1)
    return weights


@triton.jit
def to_logsumexp(state: tl.tuple) -> tl.tensor:
    peak, total = state
    return peak + tl.log(_divisor(total))


@triton.jit
def from_logsumexp(logsumexp: tl.tensor) -> tl.tuple:
    return logsumexp, tl.full(logsumexp.shape, 1.0, tl.float32)
