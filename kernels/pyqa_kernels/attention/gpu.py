"""Attention on PyTorch's fused kernels."""

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from pyqa_kernels.masking import length_mask, zero_padding


def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    query_lengths: Tensor,
    key_lengths: Tensor,
    scale: float,
) -> Tensor:
    # A row without keys attends to its first position, which holds zeros.
    mask = length_mask(key_lengths.clamp(min=1), keys.shape[1])
    output = scaled_dot_product_attention(
        zero_padding(queries, query_lengths)[:, None],
        zero_padding(keys, key_lengths)[:, None],
        zero_padding(values, key_lengths)[:, None],
        attn_mask=mask[:, None, None],
        scale=scale,
    )
    return zero_padding(output[:, 0], query_lengths)
