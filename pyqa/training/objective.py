"""The loss."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from pyqa.models.layers import Logits
from pyqa.training.rows import NO_ANSWER


def span_loss(logits: Logits, answers: Tensor) -> Tensor:
    """The cross-entropies of the start, or of no answer, and of the end if there is one."""
    first, last = answers.unbind(1)
    start = torch.cat([logits.no_answer[:, None], logits.start], dim=1)
    start_loss = cross_entropy(start, first - NO_ANSWER, reduction="sum")
    end_loss = cross_entropy(logits.end, last, ignore_index=NO_ANSWER, reduction="sum")
    return (start_loss + end_loss) / len(answers)
