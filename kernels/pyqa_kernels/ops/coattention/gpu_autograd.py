"""The Triton kernels as differentiable custom ops. Triton is imported when one first runs."""

from importlib import import_module
from typing import Any

import torch
from torch import Tensor


def _kernels(like: Tensor) -> Any:
    if not like.is_cuda and not import_module("triton").knobs.runtime.interpret:
        raise ValueError("the triton back end needs CUDA tensors, or TRITON_INTERPRET=1")
    return import_module("pyqa_kernels.ops.coattention.gpu")


def _custom_op(name: str, inputs: int, outputs: int, fake: Any) -> Any:
    """Registers `gpu.<name>`, which takes and returns tensors only."""
    parameters = ", ".join(f"Tensor input{number}" for number in range(inputs))
    op = torch.library.custom_op(
        f"pyqa::triton_coattention_{name}",
        lambda *tensors: getattr(_kernels(tensors[0]), name)(*(x.contiguous() for x in tensors)),
        mutates_args=(),
        schema=f"({parameters}) -> ({', '.join(['Tensor'] * outputs)})",
    )
    op.register_fake(fake)
    return op


def _like(*tensors: Tensor) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(x.shape) for x in tensors)


def _fake_forward(context: Tensor, question: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
    logsumexp = question.new_empty(question.shape[:2], dtype=torch.float32)
    return *_like(context, context, question), logsumexp


coattention_softmax = _custom_op("softmax_forward", 3, 2, lambda x, *_: _like(x, x))
_softmax_backward = _custom_op("softmax_backward", 6, 1, lambda x, *_: _like(x)[0])
_forward = _custom_op("forward", 6, 4, _fake_forward)
_backward = _custom_op("backward", 10, 4, lambda *inputs: _like(*inputs[:4]))


def coattention(*inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Runs coattention on the Triton kernels, with the arguments of `reference.coattention`."""
    attended, coattended, _, _ = _forward(*inputs)
    return attended, coattended


def _save_softmax(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*output, *inputs[1:])


def _softmax_gradient(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
    saved = ctx.saved_tensors
    return _softmax_backward(*saved[:2], *grads, *saved[2:]), None, None


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs, *output[2:])


def _gradient(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
    return *_backward(*ctx.saved_tensors, *grads[:2]), None, None


coattention_softmax.register_autograd(_softmax_gradient, setup_context=_save_softmax)
_forward.register_autograd(_gradient, setup_context=_save)
