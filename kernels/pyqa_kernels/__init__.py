"""Fast ops for reading comprehension. Tensors are batch first, with one length per row."""

from pyqa_kernels.attention import attention
from pyqa_kernels.coattention import coattention, coattention_softmax
from pyqa_kernels.int8 import cpu_has_int8, use_int8
from pyqa_kernels.linear import Linear
from pyqa_kernels.lstm import LSTM
from pyqa_kernels.maxout import maxout
from pyqa_kernels.native import cpu_has_bfloat16, instruction_set
from pyqa_kernels.norm import add_norm
from pyqa_kernels.orthogonalise import orthogonalise
from pyqa_kernels.point import point
from pyqa_kernels.spans import best_spans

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
    "instruction_set",
    "maxout",
    "orthogonalise",
    "point",
    "use_int8",
]
