"""Turns word scores into start, end and no-answer logits. Gradients go through the reference."""

import torch
from torch import Tensor

from pyqa_kernels.ops import arguments
from pyqa_kernels.ops.binding import cpu_kernel
from pyqa_kernels.ops.logits import reference

_kernel = cpu_kernel(
    "span_logits",
    "Tensor scores, Tensor lengths, Tensor(a!) start, Tensor(b!) end, Tensor(c!) no_answer",
)


def span_logits(
    scores: Tensor, lengths: Tensor, *, backend: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Start and end logits [B, n], which are -inf at padding, and the logit of no answer [B].

    `scores` [B, 3, n] hold each word's start, end and no-answer ("doubt") scores. The
    logit of no answer is the mean doubt, weighted by the starts' probabilities. No row is empty.
    """
    if scores.dtype != torch.float32 or not arguments.runs_without_gradient(backend, scores):
        return reference.span_logits(scores, lengths)
    batch, _, n = scores.shape
    results = scores.new_empty(batch, n), scores.new_empty(batch, n), scores.new_empty(batch)
    _kernel(scores.contiguous(), lengths.contiguous(), *results)
    return results
