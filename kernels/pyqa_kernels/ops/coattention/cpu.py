"""The coattention ops on the C++ kernels."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pyqa_kernels.ops.arguments import needs_gradient
from pyqa_kernels.ops.binding import apply, cpu_kernel

_LENGTHS = "Tensor context_lengths, Tensor question_lengths"
_softmax_forward = cpu_kernel(
    "coattention_softmax_forward",
    f"Tensor affinity, {_LENGTHS}, Tensor(a!) over_question, Tensor(b!) over_context",
)
_softmax_backward = cpu_kernel(
    "coattention_softmax_backward",
    "Tensor over_question, Tensor over_context, Tensor grad_over_question,"
    f" Tensor grad_over_context, {_LENGTHS}, Tensor(a!) grad_affinity",
)
_INPUTS = f"Tensor[] context, Tensor[] question, {_LENGTHS}"
_forward = cpu_kernel(
    "coattention_forward",
    f"{_INPUTS}, Tensor(a!) attended, Tensor(b!) coattended, Tensor(c!) summaries",
)
_backward = cpu_kernel(
    "coattention_backward",
    f"{_INPUTS}, Tensor summaries, Tensor grad_attended, Tensor grad_coattended,"
    " Tensor(a!)[] grad_context, Tensor(b!)[] grad_question",
)


def coattention_softmax(affinity: Tensor, *lengths: Tensor) -> tuple[Tensor, Tensor]:
    if needs_gradient(affinity):
        return apply(_Softmax, affinity, *lengths)
    return _softmaxes(affinity, *lengths)


def coattention(
    context: Tensor, question: Tensor, context_keys: Tensor, question_keys: Tensor, *lengths: Tensor
) -> tuple[Tensor, Tensor]:
    # The kernels take each side as its values, followed by its keys if they are another tensor.
    contexts = [context] if context_keys is context else [context, context_keys]
    questions = [question] if question_keys is question else [question, question_keys]
    if needs_gradient(*contexts, *questions):
        return apply(_Coattention, len(contexts), *lengths, *contexts, *questions)
    return _results(contexts, questions, *lengths)[:2]


def _softmaxes(affinity: Tensor, *lengths: Tensor) -> tuple[Tensor, Tensor]:
    weights = torch.empty_like(affinity), torch.empty_like(affinity)
    _softmax_forward(affinity, *lengths, *weights)
    return weights


def _results(
    contexts: list[Tensor], questions: list[Tensor], *lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    attended, coattended = torch.empty_like(contexts[0]), torch.empty_like(contexts[0])
    summaries = torch.empty_like(questions[0])
    _forward(contexts, questions, *lengths, attended, coattended, summaries)
    return attended, coattended, summaries


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, affinity: Tensor, *lengths: Tensor) -> tuple[Tensor, Tensor]:
        weights = _softmaxes(affinity, *lengths)
        ctx.save_for_backward(*weights, *lengths)
        return weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        over_question, over_context, *lengths = ctx.saved_tensors
        grad_affinity = torch.empty_like(over_question)
        grad_weights = [grad.contiguous() for grad in grads]
        _softmax_backward(over_question, over_context, *grad_weights, *lengths, grad_affinity)
        return grad_affinity, None, None


class _Coattention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, split: int, context_lengths: Tensor, question_lengths: Tensor, *sides: Tensor
    ) -> tuple[Tensor, Tensor]:
        lengths = context_lengths, question_lengths
        attended, coattended, summaries = _results([*sides[:split]], [*sides[split:]], *lengths)
        ctx.split = split
        ctx.save_for_backward(*lengths, summaries, *sides)
        return attended, coattended

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grad_results: Tensor) -> tuple[Tensor | None, ...]:
        saved, split = ctx.saved_tensors, ctx.split
        sides = list(saved[3:])
        grads = [torch.empty_like(side) for side in sides]
        incoming = [grad.contiguous() for grad in grad_results]
        _backward(sides[:split], sides[split:], *saved[:3], *incoming, grads[:split], grads[split:])
        return None, None, None, *grads
