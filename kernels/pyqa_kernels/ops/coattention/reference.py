"""What the coattention kernels compute."""

from torch import Tensor

from pyqa_kernels.ops.masking import length_mask, masked_softmax, zero_padding


def coattention_softmax(
    affinity: Tensor, context_lengths: Tensor, question_lengths: Tensor
) -> tuple[Tensor, Tensor]:
    _, n, m = affinity.shape
    mask = length_mask(context_lengths, n)[:, :, None] & length_mask(question_lengths, m)[:, None]
    return masked_softmax(affinity, mask, dim=2), masked_softmax(affinity, mask, dim=1)


def coattention(
    context: Tensor,
    question: Tensor,
    context_keys: Tensor,
    question_keys: Tensor,
    context_lengths: Tensor,
    question_lengths: Tensor,
) -> tuple[Tensor, Tensor]:
    context, context_keys = (zero_padding(x, context_lengths) for x in (context, context_keys))
    question, question_keys = (zero_padding(x, question_lengths) for x in (question, question_keys))
    affinity = context_keys @ question_keys.mT  # [B, n, m]
    over_question, over_context = coattention_softmax(affinity, context_lengths, question_lengths)
    summaries = over_context.mT @ context  # [B, m, d]
    return over_question @ question, over_question @ summaries
