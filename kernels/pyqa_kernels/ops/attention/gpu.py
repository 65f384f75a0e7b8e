"""Attention on PyTorch's fused kernels."""

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from pyqa_kernels.ops.attention.reference import by_head
from pyqa_kernels.ops.masking import length_mask, zero_padding


def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    query_lengths: Tensor,
    key_lengths: Tensor,
    heads: int,
    scale: float,
) -> Tensor:
    # A row without keys attends to its first position, which holds zeros.
    mask = length_mask(key_lengths.clamp(min=1), keys.shape[1])
    output = scaled_dot_product_attention(
        by_head(queries, query_lengths, heads),
        by_head(keys, key_lengths, heads),
        by_head(values, key_lengths, heads),
        attn_mask=mask[:, None, None],
        scale=scale,
    )
    return zero_padding(output.transpose(1, 2).flatten(2), query_lengths)
