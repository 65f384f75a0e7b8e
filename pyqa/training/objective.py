"""The training losses."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from pyqa.nn.layers import Logits
from pyqa.text.batch import Batch
from pyqa.text.lexicon import DistinctWords
from pyqa.text.words import PUNCTUATION_FLAG
from pyqa.training.rows import NO_ANSWER
from pyqa_kernels import best_spans

_TEACHER_SHARE, _TEACHER_TEMPERATURE = 0.8, 3.0


def span_loss(logits: Logits, answers: Tensor, teacher: Tensor | None = None) -> Tensor:
    """Sums the cross-entropies of whether there is an answer, and of its start and end.

    With a teacher's logits [B, 2, n], part of the span loss is the KL divergence from them.
    """
    answerable = (answers[:, 0] != NO_ANSWER).float()
    log_odds = logits.log_odds()
    guesses = *logits.earlier, torch.stack([logits.start, logits.end], dim=1)
    of_spans = sum(_loss_of_guess(guess, answers, teacher) for guess in guesses)
    return binary_cross_entropy_with_logits(log_odds, answerable) + (of_spans * answerable).mean()


def _loss_of_guess(ours: Tensor, answers: Tensor, teacher: Tensor | None) -> Tensor:
    of_span = -ours.log_softmax(2).gather(2, answers.clamp(min=0)[..., None])[..., 0]
    if teacher is not None:
        targets = (teacher / _TEACHER_TEMPERATURE).softmax(2).nan_to_num(0)
        softened = (ours / _TEACHER_TEMPERATURE).log_softmax(2).clamp(min=-1e4)
        divergence = (torch.xlogy(targets, targets) - targets * softened).sum(2)
        share = _TEACHER_SHARE * targets.sum(2)  # 0 for a row that the teacher did not see
        of_span = of_span.lerp(divergence * _TEACHER_TEMPERATURE**2, share)
    return of_span.sum(1)


def self_critical_loss(
    logits: Logits, answers: Tensor, batch: Batch, words: DistinctWords
) -> Tensor:
    """Computes the policy-gradient loss of DCN+ (Xiong, Zhong and Socher).

    It samples a span, and rewards it by how far its F1 exceeds that of the model's best span.
    """
    log_p = torch.stack([logits.start, logits.end], dim=1).log_softmax(2)
    with torch.no_grad():
        sampled = (log_p - torch.empty_like(log_p).exponential_().clamp_(min=1e-20).log()).argmax(2)
        best = torch.cat(best_spans(log_p[:, 0], log_p[:, 1], batch.context_lengths)[:2], dim=1)
        text, counted = batch.passages[batch.passage_of], 1 - words.shapes[:, PUNCTUATION_FLAG]
        advantage = span_f1(sampled, answers, text, counted) - span_f1(best, answers, text, counted)
    return -(advantage * log_p.gather(2, sampled[..., None]).sum((1, 2))).mean()


def span_f1(spans: Tensor, answers: Tensor, text: Tensor, counted: Tensor) -> Tensor:
    """Returns the bag-of-words F1 [B] of each span against its answer, or 0 with no answer.

    `text` [B, n] holds word numbers, and `counted` is 1 for each word that counts.
    """
    positions = torch.arange(text.shape[1], device=text.device)

    def bag(bounds: Tensor) -> Tensor:
        inside = (positions >= bounds[:, :1]) & (positions <= bounds[:, 1:])
        return counted.new_zeros(len(text), len(counted)).scatter_add_(
            1, text, inside * counted[text]
        )

    found, wanted = bag(spans), bag(answers)
    return 2 * found.minimum(wanted).sum(1) / (found + wanted).sum(1).clamp(min=1)
