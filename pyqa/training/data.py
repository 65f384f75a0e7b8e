"""Turns labelled examples into the batches of tensors that training steps take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyqa.datasets.examples import Example
from pyqa.nn.hardware import on
from pyqa.nn.model import Model
from pyqa.processes import World
from pyqa.text.batch import Batch, Batcher
from pyqa.text.corpus import Spans
from pyqa.text.lexicon import DistinctWords
from pyqa.text.words import Integers
from pyqa.training.augmentation import Augmenter, Epoch, augment_passages, augment_questions
from pyqa.training.config import TrainConfig
from pyqa.training.rows import locate_answers, make_rows, shuffle_into_batches
from pyqa.training.starting_model import adapt_config
from pyqa.training.teacher import TeacherLogits, load_teacher, run_teacher


class LabelledBatch(NamedTuple):
    inputs: Batch
    words: DistinctWords
    answers: Tensor  # [B, 2]: first and last word within the window, or NO_ANSWER
    teacher_logits: Tensor | None  # [B, 2, n]


@dataclass
class TrainingData:
    """The training rows, which are augmented and shuffled afresh for each epoch."""

    augmenter: Augmenter
    questions: Spans  # of each row
    batcher: Batcher
    teacher_logits: TeacherLogits | None
    batch_size: int
    device: torch.device
    random: np.random.Generator

    @property
    def steps_per_epoch(self) -> int:
        # Some negatives are discarded, so only the labelled rows are sure to fill a batch.
        return min(math.ceil(self.augmenter.size / self.batch_size), self.augmenter.labelled_size)

    def next_epoch(self) -> tuple[Epoch, list[Integers]]:
        """Draws an epoch's rows, and returns them with the row numbers of each batch."""
        epoch = self.augmenter.epoch(self.random)
        count = self.steps_per_epoch
        return epoch, shuffle_into_batches(epoch.windows, epoch.repeats, count, self.random)

    def batch(self, epoch: Epoch, rows: Integers) -> LabelledBatch:
        origins, windows = epoch.origins[rows], epoch.windows.take(rows)
        arrays = self.batcher.batch_with_words(
            self.questions.take(origins), windows, epoch.cuts.take(rows)
        )
        inputs, words = (on(self.device, part) for part in arrays)
        teacher_logits = None
        if self.teacher_logits is not None:
            teacher_logits = on(self.device, self.teacher_logits.for_windows(origins, windows))
        return LabelledBatch(inputs, words, on(self.device, epoch.answers[rows]), teacher_logits)


def prepare_data(
    config: TrainConfig,
    examples: Sequence[Example],
    model: Model,
    device: torch.device,
    world: World,
) -> TrainingData:
    """Augments the texts, cuts them into windows, and runs the teacher if there is one.

    It also sets the parts of `model` that depend on the data: the length limits and, for a new
    model, the centre of the word vectors.
    """
    random = np.random.default_rng(config.seed)
    labelled = locate_answers(augment_passages(augment_questions(examples, random), config.seed))
    adapt_config(model, config, labelled)
    rows = make_rows(labelled, model.windowing, random)

    teacher_logits = None
    if config.teacher is not None:
        teacher_logits = world.from_leader(
            lambda: run_teacher(load_teacher(config, device), examples, labelled, rows)
        )

    batcher = model.batcher(labelled.corpus)
    lexicon = batcher.lexicon
    if config.init is None:
        model.words.centre_on(on(device, lexicon.describe()))
    augmenter = Augmenter(
        labelled, rows, lexicon.keys[:, 0].astype(np.int64), model.windowing.size, config.negatives
    )
    questions = labelled.corpus.questions.take(rows.examples)
    return TrainingData(
        augmenter, questions, batcher, teacher_logits, config.batch_size, device, random
    )
