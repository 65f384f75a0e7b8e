"""Speeds up training a costly word scorer by backpropagating through only a few words.

A softmax's gradient lies almost wholly on the answer and its rivals. Priority sampling (Duffield,
Lund and Thorup) keeps those words and a few others, weighted so that the sum stays unbiased.
"""

from typing import Any

import torch
from torch import Tensor, nn

_WORDS = 12


def with_sampled_gradient(
    logits: Tensor, scorer: nn.Module, words: Tensor, state: Tensor
) -> Tensor:
    """Gives `logits` [B, n] a gradient that is estimated from a sample of the words. They must be
    `scorer(words, state)`, computed without a gradient."""
    if not torch.is_grad_enabled():
        return logits
    return _Sampled.apply(logits, scorer, words, state, *scorer.parameters())


class _Sampled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, scorer: nn.Module, *inputs: Tensor) -> Tensor:
        kind = logits.device.type
        ctx.scorer = scorer
        ctx.autocast = kind, torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)
        ctx.save_for_backward(*inputs[:2])
        return logits.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        words, state = (x.detach().requires_grad_() for x in ctx.saved_tensors)
        chosen, weights = priority_sample(gradient, _WORDS)
        with torch.enable_grad(), torch.autocast(*ctx.autocast):
            few = words.gather(1, chosen[..., None].expand(-1, -1, words.shape[2]))
            logits = ctx.scorer(few, state)
        inputs = words, state, *ctx.scorer.parameters()
        return None, None, *torch.autograd.grad(logits, inputs, weights)


def priority_sample(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Samples `count` positions per row, with weights that estimate `values` without bias."""
    if values.shape[1] <= count:
        return torch.arange(values.shape[1], device=values.device).expand_as(values), values
    priorities, positions = (values.abs() / (1 - torch.rand_like(values))).topk(count + 1)
    chosen = values.gather(1, positions[:, :count])
    return positions[:, :count], chosen.sign() * chosen.abs().maximum(priorities[:, count:])
