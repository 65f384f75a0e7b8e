"""What the attention kernel computes."""

from torch import Tensor

from pyqa_kernels.ops.masking import length_mask, masked_softmax, zero_padding


def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    query_lengths: Tensor,
    key_lengths: Tensor,
    heads: int,
    scale: float,
) -> Tensor:
    mask = length_mask(key_lengths, keys.shape[1])[:, None, None]
    scores = by_head(queries, query_lengths, heads) @ by_head(keys, key_lengths, heads).mT
    output = masked_softmax(scale * scores, mask, dim=3) @ by_head(values, key_lengths, heads)
    return zero_padding(output.transpose(1, 2).flatten(2), query_lengths)


def by_head(x: Tensor, lengths: Tensor, heads: int) -> Tensor:
    """[B, T, d] -> [B, heads, T, d / heads], zero at padding."""
    return zero_padding(x, lengths).unflatten(2, (heads, x.shape[2] // heads)).transpose(1, 2)
