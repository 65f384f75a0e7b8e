"""Fast ops for reading comprehension. Tensors are batch first, with one length per row.

The ops need PyTorch, and are imported on first use. `runtime` runs recorded ops without it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyqa_kernels.native import cpu_has_bfloat16, cpu_has_int8, instruction_set

if TYPE_CHECKING:
    from pyqa_kernels.ops import (
        LSTM,
        Linear,
        add_norm,
        attention,
        best_spans,
        coattention,
        coattention_softmax,
        embedding_bag,
        maxout,
        orthogonalise,
        point,
        span_logits,
        take_rows,
        use_int8,
        word_matches,
    )

__all__ = [
    "LSTM",
    "Linear",
    "add_norm",
    "attention",
    "best_spans",
    "coattention",
    "coattention_softmax",
    "cpu_has_bfloat16",
    "cpu_has_int8",
    "embedding_bag",
    "instruction_set",
    "maxout",
    "orthogonalise",
    "point",
    "span_logits",
    "take_rows",
    "use_int8",
    "word_matches",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module("pyqa_kernels.ops"), name))
