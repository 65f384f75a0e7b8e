"""Masked access to [B, T, width] tensors, a block of consecutive tokens at a time.

A block is a pair: the 64-bit index of its first token among all B * T, and a vector that is true
at the tokens to touch. Padding is never read, so it may hold anything.
"""

import triton
import triton.language as tl


@triton.jit
def locate(splits: tl.tensor) -> tl.tuple:
    """This program's batch row, and its number among the programs that share the row."""
    return (tl.program_id(0) // splits).to(tl.int64), tl.program_id(0) % splits


@triton.jit
def real_lengths(
    context_length: tl.tensor, question_length: tl.tensor, n: tl.tensor, m: tl.tensor
) -> tl.tuple:
    """Loads a row's lengths, clamped to the sizes. If either is zero, both are."""
    real_n = tl.minimum(tl.load(context_length), n)
    real_m = tl.minimum(tl.load(question_length), m)
    filled = (real_n > 0) & (real_m > 0)
    return tl.where(filled, real_n, 0).to(tl.int32), tl.where(filled, real_m, 0).to(tl.int32)


@triton.jit
def aligned(width: tl.tensor, ALIGNMENT: tl.constexpr) -> tl.tensor:
    """The same width, written so that the compiler sees a multiple of ALIGNMENT and vectorises.

    Left to itself Triton notices only multiples of 16, which 200 is not.
    """
    return width // ALIGNMENT * ALIGNMENT


@triton.jit
def block_at(origin: tl.tensor, start: tl.tensor, stop: tl.tensor, SIZE: tl.constexpr) -> tl.tuple:
    """At most SIZE tokens from [start, stop), in the row whose first token is origin."""
    return origin + start, tl.arange(0, SIZE) < stop - start


@triton.jit
def zero_tile(ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tl.tensor:
    return tl.zeros([ROWS, COLUMNS], tl.float32)


@triton.jit
def tile_at(
    tensor: tl.tensor, block: tl.tuple, start: tl.tensor, width: tl.tensor, SIZE: tl.constexpr
) -> tl.tuple:
    """Pointers to SIZE features of each token in a block, and their mask."""
    first, wanted = block
    features = tl.arange(0, SIZE)
    offsets = tl.arange(0, wanted.shape[0]).to(tl.int64)[:, None] * width + features[None, :]
    corner = tensor + (first * width + start)
    return corner + offsets, wanted[:, None] & (features < width - start)[None, :]


@triton.jit
def load_tile(
    tensor: tl.tensor, block: tl.tuple, start: tl.tensor, width: tl.tensor, SIZE: tl.constexpr
) -> tl.tensor:
    pointers, mask = tile_at(tensor, block, start, width, SIZE)
    return tl.load(pointers, mask, other=0.0)


@triton.jit
def store_tile(
    tensor: tl.tensor, block: tl.tuple, start: tl.tensor, width: tl.tensor, tile: tl.tensor
) -> None:
    pointers, mask = tile_at(tensor, block, start, width, tile.shape[1])
    tl.store(pointers, tile.to(tensor.dtype.element_ty), mask)


@triton.jit
def load_per_token(tensor: tl.tensor, block: tl.tuple) -> tl.tensor:
    """From a [B, T] tensor."""
    first, wanted = block
    return tl.load(tensor + first + tl.arange(0, wanted.shape[0]), wanted, other=0.0)


@triton.jit
def store_per_token(tensor: tl.tensor, block: tl.tuple, values: tl.tensor) -> None:
    first, wanted = block
    tl.store(tensor + first + tl.arange(0, wanted.shape[0]), values, wanted)


@triton.jit
def clear_padding(
    tensor: tl.tensor, length: tl.tensor, size: tl.tensor, splits: tl.tensor, width: tl.tensor
) -> None:
    """Writes this program's share of the zeros that follow its row's real tokens."""
    STEP: tl.constexpr = 1024
    row, split = locate(splits)
    padding = tensor + (row * size + length) * width
    count = (size - length).to(tl.int64) * width
    for start in range(split * STEP, count, splits * STEP):
        offsets = start + tl.arange(0, STEP)
        tl.store(padding + offsets, 0.0, offsets < count)
