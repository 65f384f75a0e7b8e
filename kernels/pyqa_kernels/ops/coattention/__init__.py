"""Attention both ways between a context and a question."""

from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from pyqa_kernels.ops import arguments
from pyqa_kernels.ops.coattention import cpu, gpu_autograd, reference

_HAS_TRITON = find_spec("triton") is not None
_BACKENDS: dict[str, Any] = {"reference": reference, "native": cpu, "triton": gpu_autograd}


def coattention_softmax(
    affinity: Tensor,
    context_lengths: arguments.Lengths,
    question_lengths: arguments.Lengths,
    *,
    backend: str | None = None,
) -> tuple[Tensor, Tensor]:
    """affinity [B, n, m] -> (softmax over m, softmax over n), both zero at padding."""
    arguments.check_sequences(["affinity"], [affinity])
    backend = _choose_backend(backend, affinity)
    over_question, over_context = _BACKENDS[backend].coattention_softmax(
        arguments.cast(affinity, arguments.working_dtype(affinity.dtype, backend)),
        arguments.checked_lengths("context_lengths", context_lengths, affinity, backend),
        arguments.checked_lengths("question_lengths", question_lengths, affinity, backend, axis=2),
    )
    dtype = affinity.dtype
    return arguments.cast(over_question, dtype), arguments.cast(over_context, dtype)


def coattention(
    context: Tensor,
    question: Tensor,
    context_lengths: arguments.Lengths,
    question_lengths: arguments.Lengths,
    *,
    context_keys: Tensor | None = None,
    question_keys: Tensor | None = None,
    backend: str | None = None,
) -> tuple[Tensor, Tensor]:
    """(A @ question, A @ (A'^T @ context)), both [B, n, d] and zero at padding.

    context is [B, n, d] and question [B, m, d]. A and A' are the softmaxes over m and over n of
    context_keys @ question_keys^T. Keys default to the values, and may have another width.
    """
    context_keys = context if context_keys is None else context_keys
    question_keys = question if question_keys is None else question_keys
    arguments.check_sequences(
        ("context", "question", "context_keys", "question_keys"),
        (context, question, context_keys, question_keys),
    )
    (batch, n, width), m, key_width = context.shape, question.shape[1], context_keys.shape[2]
    arguments.check_shape("question", question, batch, m, width)
    arguments.check_shape("context_keys", context_keys, batch, n, key_width)
    arguments.check_shape("question_keys", question_keys, batch, m, key_width)
    backend = _choose_backend(backend, context)
    dtype = arguments.result_dtype(context, question, context_keys, question_keys)
    working = arguments.working_dtype(dtype, backend)
    context, context_keys = _cast_side(context, context_keys, working)
    question, question_keys = _cast_side(question, question_keys, working)
    attended, coattended = _BACKENDS[backend].coattention(
        context,
        question,
        context_keys,
        question_keys,
        arguments.checked_lengths("context_lengths", context_lengths, context, backend),
        arguments.checked_lengths("question_lengths", question_lengths, question, backend),
    )
    return arguments.cast(attended, dtype), arguments.cast(coattended, dtype)


def _choose_backend(asked: str | None, like: Tensor) -> str:
    if asked == "triton" and not _HAS_TRITON:
        raise ImportError("the triton back end needs Triton: pip install triton")
    return arguments.choose_backend(asked, like, has_triton=_HAS_TRITON)


def _cast_side(values: Tensor, keys: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Casts values and keys. If they are one tensor they stay one, so that a kernel can sum their
    gradients."""
    cast_values = arguments.cast(values, dtype)
    return cast_values, cast_values if keys is values else arguments.cast(keys, dtype)
