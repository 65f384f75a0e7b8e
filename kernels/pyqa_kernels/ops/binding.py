"""Calling the compiled CPU ops on tensors: eagerly, under torch.compile, or for a recorder."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from pyqa_kernels import native
from pyqa_kernels.ops import openmp

# While this is set, it is called with each kernel's name and arguments, in place of the kernel.
RECORDER: ContextVar[Callable[..., None] | None] = ContextVar("recorder", default=None)

openmp.share_threads()


def cpu_kernel(name: str, arguments: str) -> Callable[..., None]:
    """Wraps a compiled CPU op that fills its last arguments, given as a torch.library schema.

    torch.compile sees a custom op. Eager calls skip the dispatcher, which would cost a small
    kernel more than its work.
    """

    def run(*values: Any) -> None:
        native.cpu_op(name)(torch.get_num_threads(), *map(_exported, values))

    torch.library.define(f"pyqa::{name}", f"({arguments}) -> ()")
    torch.library.impl(f"pyqa::{name}", "cpu", run)
    torch.library.register_fake(f"pyqa::{name}", lambda *values: None)
    custom_op = getattr(torch.ops.pyqa, name).default

    def call(*values: Any) -> None:
        if torch.compiler.is_compiling():
            custom_op(*values)
        elif torch.jit.is_tracing():
            raise RuntimeError("torch.jit.trace cannot record pyqa's kernels; use torch.compile")
        elif record := RECORDER.get():
            record(name, *values)
        else:
            run(*values)

    return call


def apply(function: type[torch.autograd.Function], *inputs: Any) -> Any:
    """Calls `function.apply`. Under torch.compile it passes a view of each tensor, since the
    compiler refuses the same tensor given twice."""
    if torch.compiler.is_compiling():
        inputs = tuple(x.view_as(x) if isinstance(x, Tensor) else x for x in inputs)
    return function.apply(*inputs)


def _exported(value: Any) -> Any:
    if isinstance(value, Tensor):
        # Autograd gives some zero gradients no memory.
        return to_dlpack(value.clone() if value._is_zerotensor() else value)
    return [*map(_exported, value)] if type(value) is list else value
