"""The sizes that ops are timed at, and inputs of those sizes."""

from typing import NamedTuple

import numpy as np
import torch

# Words per passage and per question in SQuAD 1.1's training set, at these percentiles.
PERCENTILES = [0, 1, 5, 10, 25, 50, 75, 90, 95, 99, 99.9]
PASSAGE_WORDS = [23, 38, 62, 85, 105, 131, 169, 218, 253, 334, 464]
QUESTION_WORDS = [1, 5, 6, 7, 9, 11, 14, 17, 19, 23, 30]


class Size(NamedTuple):
    batch: int
    words: int | None  # None for SQuAD's mix of lengths
    width: int
    headline: bool = False
    mixed_questions: bool = False

    def __str__(self):
        return (
            f"{self.batch}x{self.words or 'SQuAD'}x{self.width}"
            + ", SQuAD's questions" * self.mixed_questions
        )

    def lengths(self, device):
        """Passage and question lengths. With a fixed number of words, questions have 16."""
        draws = np.random.default_rng(0).uniform(0, PERCENTILES[-1], (2, self.batch))
        tables = zip(draws, (PASSAGE_WORDS, QUESTION_WORDS), strict=True)
        pair = [np.interp(draw, PERCENTILES, words).round() for draw, words in tables]
        if self.words:
            pair[0][:] = self.words
        if self.words and not self.mixed_questions:
            pair[1][:] = 16
        return [torch.tensor(lengths, dtype=torch.int64, device=device) for lengths in pair]


SIZES = [
    Size(1, 30, 64),
    Size(1, 140, 128),
    Size(1, 4000, 200),
    Size(8, 1000, 133),
    Size(32, 140, 400),
    Size(64, 140, 128, headline=True),
    Size(64, None, 128),
    Size(4096, 30, 64),
]


# Training sorts by passage length, so only its questions are padded.
TRAINING_BATCH = Size(64, 140, 128, headline=True, mixed_questions=True)


def mask_of(lengths):
    return torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None]


def rows(lengths, width, dtype, scale=1.0):
    """Random [B, longest, width] rows that require a gradient, zero at padding."""
    mask = mask_of(lengths)[..., None]
    x = scale * torch.randn(*mask.shape[:2], width, device=lengths.device) * mask
    return x.to(dtype).requires_grad_()
