"""What the attention kernel computes."""

from torch import Tensor

from pyqa_kernels.masking import length_mask, masked_softmax, zero_padding


def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    query_lengths: Tensor,
    key_lengths: Tensor,
    scale: float,
) -> Tensor:
    scores = scale * zero_padding(queries, query_lengths) @ zero_padding(keys, key_lengths).mT
    weights = masked_softmax(scores, length_mask(key_lengths, keys.shape[1])[:, None], dim=2)
    return zero_padding(weights @ zero_padding(values, key_lengths), query_lengths)
