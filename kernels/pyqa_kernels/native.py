"""The compiled module, and the instruction set that its CPU ops run with."""

import os
from collections.abc import Callable
from typing import Any

import pyqa_kernels._native as extension

INSTRUCTION_SETS: tuple[str, ...] = tuple(extension.instruction_sets)
"""The sets that this processor can run, lowest first."""

_LANES = {"baseline": 4, "avx2": 8, "avx512": 16, "avx512_bf16": 16}

_instruction_set = os.environ.get("PYQA_CPU_ISA") or INSTRUCTION_SETS[-1]
if _instruction_set not in INSTRUCTION_SETS:
    raise ImportError(
        f"PYQA_CPU_ISA is {_instruction_set!r}; this processor runs {', '.join(INSTRUCTION_SETS)}"
    )


def instruction_set() -> str:
    """The instruction set that the CPU kernels use."""
    return _instruction_set


def lanes() -> int:
    """How many floats fit in one vector of the instruction set in use."""
    return _LANES[_instruction_set]


def cpu_has_bfloat16() -> bool:
    """Whether the CPU kernels compute in bfloat16, rather than widening it to float32."""
    return _instruction_set == "avx512_bf16"


def cpu_has_int8() -> bool:
    """Whether int8 weights make the CPU kernels faster."""
    return _instruction_set != "baseline"


def weight_levels() -> int:
    """The largest magnitude that an int8 weight may have. Without VNNI, pairs of products are added
    in 16 bits, so weights are limited to 7 bits to avoid overflow."""
    return 127 if cpu_has_bfloat16() else 63


def cpu_op(name: str) -> Callable[..., Any]:
    """A compiled CPU op. It takes a thread count, and then NumPy arrays or DLPack capsules."""
    return getattr(extension.instruction_sets[_instruction_set], name)
