"""The ops on PyTorch tensors. Each has a folder, whose `reference.py` says what it computes."""

from pyqa_kernels.ops.attention import attention as attention
from pyqa_kernels.ops.coattention import coattention as coattention
from pyqa_kernels.ops.coattention import coattention_softmax as coattention_softmax
from pyqa_kernels.ops.int8 import use_int8 as use_int8
from pyqa_kernels.ops.linear import Linear as Linear
from pyqa_kernels.ops.logits import span_logits as span_logits
from pyqa_kernels.ops.lstm import LSTM as LSTM
from pyqa_kernels.ops.matches import word_matches as word_matches
from pyqa_kernels.ops.maxout import maxout as maxout
from pyqa_kernels.ops.norm import add_norm as add_norm
from pyqa_kernels.ops.orthogonalise import orthogonalise as orthogonalise
from pyqa_kernels.ops.point import point as point
from pyqa_kernels.ops.rows import embedding_bag as embedding_bag
from pyqa_kernels.ops.rows import take_rows as take_rows
from pyqa_kernels.ops.spans import best_spans as best_spans
