"""Fast ops for reading comprehension. Tensors are batch first, with one length per row.

The ops need PyTorch, and are imported on first use. `runtime` runs recorded ops without it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyqa_kernels.native import cpu_has_bfloat16, cpu_has_int8, instruction_set

if TYPE_CHECKING:
    from pyqa_kernels.ops.attention import attention
    from pyqa_kernels.ops.coattention import coattention, coattention_softmax
    from pyqa_kernels.ops.int8 import use_int8
    from pyqa_kernels.ops.linear import Linear
    from pyqa_kernels.ops.logits import span_logits
    from pyqa_kernels.ops.lstm import LSTM
    from pyqa_kernels.ops.matches import word_matches
    from pyqa_kernels.ops.maxout import maxout
    from pyqa_kernels.ops.norm import add_norm
    from pyqa_kernels.ops.orthogonalise import orthogonalise
    from pyqa_kernels.ops.point import point
    from pyqa_kernels.ops.rows import embedding_bag, take_rows
    from pyqa_kernels.ops.spans import best_spans

_FOLDERS = {
    "LSTM": "lstm",
    "Linear": "linear",
    "add_norm": "norm",
    "attention": "attention",
    "best_spans": "spans",
    "coattention": "coattention",
    "coattention_softmax": "coattention",
    "embedding_bag": "rows",
    "maxout": "maxout",
    "orthogonalise": "orthogonalise",
    "point": "point",
    "span_logits": "logits",
    "take_rows": "rows",
    "use_int8": "int8",
    "word_matches": "matches",
}
__all__ = ["cpu_has_bfloat16", "cpu_has_int8", "instruction_set", *_FOLDERS]


def __getattr__(name: str) -> Any:
    if name not in _FOLDERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(
        name, getattr(import_module(f"{__name__}.ops.{_FOLDERS[name]}"), name)
    )
