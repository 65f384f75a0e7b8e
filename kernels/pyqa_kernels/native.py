"""The compiled module, and the instruction set that its CPU ops run with."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

# Imported after torch, so that the module binds to the OpenMP runtime that torch has loaded.
import pyqa_kernels._native as extension  # isort: skip

INSTRUCTION_SETS: tuple[str, ...] = tuple(extension.instruction_sets)
"""The sets that this processor can run, lowest first."""

_instruction_set = os.environ.get("PYQA_CPU_ISA") or INSTRUCTION_SETS[-1]
if _instruction_set not in INSTRUCTION_SETS:
    raise ImportError(
        f"PYQA_CPU_ISA is {_instruction_set!r}; this processor runs {', '.join(INSTRUCTION_SETS)}"
    )


def instruction_set() -> str:
    """The instruction set that the CPU kernels use."""
    return _instruction_set


def cpu_has_bfloat16() -> bool:
    """Whether the CPU kernels compute in bfloat16, rather than widening it to float32."""
    return _instruction_set == "avx512_bf16"


def cpu_op(name: str) -> Callable[..., None]:
    """A compiled CPU op, which takes a thread count and then its arrays as DLPack capsules."""
    return getattr(extension.instruction_sets[_instruction_set], name)


def cpu_kernel(name: str, arguments: str) -> Callable[..., None]:
    """Wraps a compiled CPU op that fills its last arguments, given as a torch.library schema.

    torch.compile sees a custom op. Eager calls skip the dispatcher, which would cost a small
    kernel more than its work.
    """

    def run(*values: Any) -> None:
        cpu_op(name)(torch.get_num_threads(), *map(_exported, values))

    torch.library.define(f"pyqa::{name}", f"({arguments}) -> ()")
    torch.library.impl(f"pyqa::{name}", "cpu", run)
    torch.library.register_fake(f"pyqa::{name}", lambda *values: None)
    custom_op = getattr(torch.ops.pyqa, name).default

    def call(*values: Any) -> None:
        if torch.compiler.is_compiling():
            custom_op(*values)
        elif torch.jit.is_tracing():
            raise RuntimeError("torch.jit.trace cannot record pyqa's kernels; use torch.compile")
        else:
            run(*values)

    return call


def apply(function: type[torch.autograd.Function], *inputs: Any) -> Any:
    """`function.apply`. torch.compile refuses one tensor given twice, but takes two views of it."""
    if torch.compiler.is_compiling():
        inputs = tuple(x.view_as(x) if isinstance(x, Tensor) else x for x in inputs)
    return function.apply(*inputs)


def _exported(value: Any) -> Any:
    if isinstance(value, Tensor):
        # Autograd gives some zero gradients no memory.
        return to_dlpack(value.clone() if value._is_zerotensor() else value)
    return [*map(_exported, value)] if type(value) is list else value
