"""The public span search, and its form for torch.compile."""

from typing import Any, Literal, TypeVar

import torch
from torch import Tensor

from pyqa_kernels.ops.spans.backends import search
from pyqa_kernels.ops.spans.libraries import TORCH

Array = TypeVar("Array")


def best_spans(
    start_logits: Array,
    end_logits: Array,
    lengths: Any,
    *,
    max_length: int | None = None,
    top_k: int = 1,
    backend: Literal["reference", "native"] | None = None,
) -> tuple[Array, Array, Array]:
    """Each row's `top_k` best spans, as (starts, ends, scores), each [B, top_k].

    A span has `start <= end < length`, at most `max_length` tokens with its end included, and the
    score `start_logits[start] + end_logits[end]`, summed in float32 (float64 for float64 logits).
    Spans come best first. Where those rounded scores are equal, the earlier start comes first, and
    then the earlier end. A span that scores -inf or NaN does not exist; logits between its start
    and its end play no part. Places left over hold start = end = -1 and score = -inf.

    The logits are [B, n] PyTorch, NumPy or CuPy arrays with any strides, and the results are of
    their kind and on their device, without gradients. `lengths` is an int32 or int64 vector. On
    the host it must lie between 0 and n; on the logits' GPU it is clamped to that range, because
    a check would make the host wait.
    """
    # PyTorch's dispatcher costs more than a small search, so only the compiler goes through it.
    if (
        torch.compiler.is_compiling()
        and isinstance(start_logits, Tensor)
        and isinstance(end_logits, Tensor)
    ):
        return _op(start_logits.detach(), end_logits.detach(), lengths, max_length, top_k, backend)
    return search(start_logits, end_logits, lengths, max_length, top_k, backend)


_op = torch.library.custom_op(
    "pyqa::best_spans",
    search,
    mutates_args=(),
    schema="(Tensor start_logits, Tensor end_logits, Tensor lengths, SymInt? max_length,"
    " SymInt top_k, str? backend) -> (Tensor, Tensor, Tensor)",
)


@_op.register_fake
def _(
    start_logits: Tensor,
    end_logits: Tensor,
    lengths: Tensor,
    max_length: int | None,
    top_k: int,
    backend: str | None,
) -> tuple[Tensor, Tensor, Tensor]:
    return TORCH.outputs(start_logits, top_k)
