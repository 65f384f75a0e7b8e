"""Which words a question and its passage have in common."""

import torch
from torch import Tensor

from pyqa_kernels.ops import arguments
from pyqa_kernels.ops.binding import cpu_kernel
from pyqa_kernels.ops.matches import reference

_kernel = cpu_kernel(
    "word_matches",
    "Tensor keys, Tensor passages, Tensor passage_of, Tensor questions, Tensor context_lengths,"
    " Tensor question_lengths, Tensor(a!) of_context, Tensor(b!) of_question",
)


def word_matches(
    keys: Tensor,
    passages: Tensor,
    passage_of: Tensor,
    questions: Tensor,
    context_lengths: Tensor,
    question_lengths: Tensor,
    *,
    backend: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Float32 features [B, n, 3] and [B, m, 1], zero at padding.

    `keys` [U, 2] holds two int32 keys from 0 for each word: an exact one and a loose one. Row b
    pairs the words `passages[passage_of[b]]` with `questions[b]`. A passage word's features are
    whether the question has its exact key, whether it has its loose key, and the first of these
    over the word's count in the passage. A question word's is whether the passage has its exact
    key.
    """
    given = keys, passages, passage_of, questions, context_lengths, question_lengths
    if not arguments.runs_without_gradient(backend, keys):
        return reference.word_matches(*given)
    of_context = keys.new_empty(len(questions), passages.shape[1], 3, dtype=torch.float32)
    of_question = of_context.new_empty(*questions.shape, 1)
    _kernel(*(x.contiguous() for x in given), of_context, of_question)
    return of_context, of_question
