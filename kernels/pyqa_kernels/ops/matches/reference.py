"""What the word_matches kernel computes."""

import torch
from torch import Tensor

from pyqa_kernels.ops.masking import length_mask


def word_matches(
    keys: Tensor,
    passages: Tensor,
    passage_of: Tensor,
    questions: Tensor,
    context_lengths: Tensor,
    question_lengths: Tensor,
) -> tuple[Tensor, Tensor]:
    in_context = length_mask(context_lengths, passages.shape[1])[:, :, None]
    in_question = length_mask(question_lengths, questions.shape[1])[:, None]
    equal = keys[passages[passage_of]][:, :, None] == keys[questions][:, None]  # [B, n, m, 2]
    equal &= (in_context & in_question)[..., None]
    same_word = equal[..., 0]
    counts = same_word.sum(1, keepdim=True)  # of each question word in its passage
    found = equal.any(2).float()
    rarity = found[..., 0] / (same_word * counts).amax(2).clamp(min=1)
    return torch.cat([found, rarity[..., None]], dim=2), (counts > 0).mT.float()
