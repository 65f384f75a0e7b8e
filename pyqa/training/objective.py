"""The loss."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from pyqa.models.layers import Logits
from pyqa.training.rows import NO_ANSWER

_TEACHER_SHARE, _TEACHER_TEMPERATURE = 0.8, 3.0


def span_loss(logits: Logits, answers: Tensor, teacher: Tensor | None = None) -> Tensor:
    """The cross-entropy of there being an answer and, where there is, of its start and its end.

    A teacher's logits [B, 2, n] add the divergence from its softened starts and ends.
    """
    answerable = (answers[:, 0] != NO_ANSWER).float()
    log_odds = logits.start.logsumexp(1) - logits.no_answer
    ours = torch.stack([logits.start, logits.end], dim=1)
    of_span = -ours.log_softmax(2).gather(2, answers.clamp(min=0)[..., None])[..., 0]
    if teacher is not None:
        targets = (teacher / _TEACHER_TEMPERATURE).softmax(2).nan_to_num(0)
        softened = (ours / _TEACHER_TEMPERATURE).log_softmax(2).clamp(min=-1e4)
        divergence = (torch.xlogy(targets, targets) - targets * softened).sum(2)
        of_span = of_span.lerp(divergence * _TEACHER_TEMPERATURE**2, _TEACHER_SHARE)
    of_answering = binary_cross_entropy_with_logits(log_odds, answerable)
    return of_answering + (of_span.sum(1) * answerable).mean()
