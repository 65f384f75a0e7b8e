"""How the kernels are tiled and launched. Tiles are chosen to compile without spills."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

# A large GPU runs about this many programs at once. The number is fixed, not read from the
# device, so that the order of summation depends on the shapes alone.
_WANTED_PROGRAMS = 512
# Sharing a row costs extra launches, which only a long context repays.
_LONGEST_UNSPLIT_CONTEXT = 512
# Merging visits a row's splits one after another.
_MOST_SPLITS = 32
# One block holds nearly every question.
_BLOCK_M = 32
# Twice this spills registers in the backward pass.
_CHUNK_BYTES = 64


@dataclass(frozen=True)
class Dot:
    """How a matrix product walks the features."""

    chunk: int  # Features in a tile.
    alignment: int  # Divides both widths.
    precision: str  # Of tl.dot, which heeds it for float32 only.


@dataclass(frozen=True)
class Tile:
    """The part of an affinity matrix that a program holds at once."""

    rows: int
    columns: int


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def count_splits(batch: int, n: int, block_n: int) -> int:
    """How many programs share each batch row."""
    if n <= _LONGEST_UNSPLIT_CONTEXT or batch == 0:
        return 1
    return max(1, min(_WANTED_PROGRAMS // batch, ceil_div(n, block_n), _MOST_SPLITS))


def _dot_precision(dtype: torch.dtype) -> str:
    if dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision != "tf32":
        return "tf32x3"  # Three tensor-core products that recover float32's accuracy.
    return "tf32"


def softmax_tile(m: int) -> Tile:
    columns = min(max(16, 1 << (m - 1).bit_length()), 256)
    return Tile(2048 // columns, columns)


def fused_options(m: int, width: int, key_width: int, dtype: torch.dtype) -> dict[str, Any]:
    """Compile-time arguments. They take so few values that the tests compile every one."""
    alignment = math.gcd(width, key_width, 16 // dtype.itemsize)
    if alignment < 4:
        alignment = 1
    half, precision = dtype.itemsize == 2, _dot_precision(dtype)
    # Registers are the limit. The rarer cases claim them all, or ptxas would spill to make room
    # for one more program.
    if alignment == 1:  # An address for each element, so fewer elements for each thread.
        block_n, warps, stages, registers = (64 if half else 32), 8, 1, 255
    elif m > _BLOCK_M or precision == "tf32x3":
        # 64 rows spill, and with a long question they crash Triton 3.6's pipeliner for sm_90.
        block_n, warps, stages, registers = 32, 4, 3, 255
    else:
        block_n, warps, stages, registers = 64, 4, (4 if half else 3), None
    return {
        "DOT": Dot(_CHUNK_BYTES // dtype.itemsize, alignment, precision),
        "BLOCK_N": block_n,
        "BLOCK_M": _BLOCK_M,
        "num_warps": warps,
        "num_stages": stages,
        "maxnreg": registers,
        "enable_fp_fusion": True,  # Triton's default is changing, and it warns unless told.
    }


class FusedLaunch:
    """Runs a fused kernel, whose stages each need the whole row's results from the one before.

    With one program to a row, a single launch runs every stage, and what a stage reads again is
    still in the cache. With more, the end of a launch is what makes them wait for each other.
    """

    # The arguments that follow the tensors. No value of them causes another compilation.
    SCALARS = ("n", "m", "width", "key_width", "splits", "stages")

    def __init__(self, context: Tensor, question_keys: Tensor) -> None:
        self.on_device = torch.cuda.device_of(context)
        self.batch, self.n, width = context.shape
        _, self.m, key_width = question_keys.shape
        self.widths = (width, key_width)
        self.options = fused_options(self.m, width, key_width, context.dtype)
        self.splits = count_splits(self.batch, self.n, self.options["BLOCK_N"])

    def partial_over_context(self, output: Tensor) -> Tensor:
        """Float32 memory for the unfinished sums of a [B, m, ...] output."""
        slices = self.splits if self.n > self.options["BLOCK_N"] else 0
        return _partial(output, slices)

    def partial_over_question(self, output: Tensor) -> Tensor | None:
        """The same for a [B, n, ...] output, or None if one block holds the question."""
        return _partial(output, 1) if self.m > _BLOCK_M else None

    def run(self, kernel: Any, stages: Sequence[Any], *tensors: Tensor | None) -> None:
        launch = kernel[(self.batch * self.splits,)]
        bits = [stage.value for stage in stages]
        with self.on_device:
            for mask in [sum(bits)] if self.splits == 1 else bits:
                launch(*tensors, self.n, self.m, *self.widths, self.splits, mask, **self.options)


def _partial(output: Tensor, slices: int) -> Tensor:
    if slices <= 1 and output.dtype == torch.float32:
        return output
    return output.new_empty((slices, *output.shape), dtype=torch.float32)
