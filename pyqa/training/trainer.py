"""A model, its training data and its optimiser, and the steps that they take."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pyqa.data.examples import Example
from pyqa.data.lexicon import on
from pyqa.data.word_table import WordTable
from pyqa.data.words import Integers
from pyqa.errors import PyqaError
from pyqa.inference.hardware import choose_hardware
from pyqa.inference.loading import load_reader
from pyqa.models.accurate import Accurate
from pyqa.training.config import TrainConfig
from pyqa.training.objective import self_critical_loss, span_loss
from pyqa.training.optimiser import Optimiser
from pyqa.training.rows import locate_answers, make_rows, shuffle_into_batches
from pyqa.training.start import fit_to_data, new_model, trained_model, word_table
from pyqa.training.teacher import consult
from pyqa.training.validation import snapshot
from pyqa.training.variation import Epoch, Variation, typed_carelessly
from pyqa_kernels import use_int8


class Step(NamedTuple):
    epoch: int  # from 1
    loss: Tensor
    windows: int
    ends_epoch: bool


class Trainer:
    def __init__(
        self, config: TrainConfig, examples: Sequence[Example], table: WordTable | None = None
    ) -> None:
        """A `table` saves reading the one that `config` names."""
        self.config = config
        self.hardware = choose_hardware(config.device, config.precision)
        torch.manual_seed(config.seed)
        self._random, device = np.random.default_rng(config.seed), self.hardware.device

        if config.init is None:
            model = new_model(config, table or word_table(config))
        else:
            model = trained_model(config.init)
        self.model = model.to(device)
        tuned_table = model.words.thaw() if config.tune_vectors else None
        self.starting_model, tuned = snapshot(model), self._tuned_encoder_parameters()

        labelled = locate_answers(typed_carelessly(examples, self._random))
        fit_to_data(model, config, labelled)
        rows, self._guidance = make_rows(labelled, model.windowing, self._random), None
        if config.teacher is not None:
            teacher = load_reader(config.teacher, str(device), config.precision or "int8")
            self._guidance = consult(teacher, examples, labelled, rows)
        self._batcher = model.batcher(labelled.corpus, device)
        lexicon = self._batcher.lexicon
        if config.init is None:
            model.words.centre_on(lexicon.describe(slice(None), device))
        self._questions = labelled.corpus.questions.take(rows.examples)
        self._variation = Variation(
            labelled, rows, lexicon.keys[0], model.windowing.size, config.negatives
        )

        # Some negatives come to nothing, and no batch may be empty.
        self.steps_per_epoch = min(
            math.ceil(self._variation.size / config.batch_size), len(rows.examples)
        )
        self.total_steps = math.ceil(config.epochs * self.steps_per_epoch)
        self.optimiser = Optimiser(
            model, config, self.total_steps, self.hardware.dtype, tuned, tuned_table
        )

    def steps(self) -> Iterator[Step]:
        """Takes one step for each that is asked for."""
        for number, done in enumerate(range(0, self.total_steps, self.steps_per_epoch), start=1):
            epoch = self._variation.epoch(self._random)
            batches = shuffle_into_batches(epoch.windows, self.steps_per_epoch, self._random)
            batches = batches[: self.total_steps - done]
            for chosen in batches:
                self.optimiser.step(loss := self._loss(epoch, chosen))
                yield Step(number, loss.detach(), len(chosen), ends_epoch=chosen is batches[-1])

    def _loss(self, epoch: Epoch, chosen: Integers) -> Tensor:
        origins, windows = epoch.origins[chosen], epoch.windows.take(chosen)
        batch, words = self._batcher.batch_with_words(
            self._questions.take(origins), windows, epoch.gaps.take(chosen)
        )
        with self.hardware.autocast():
            logits = self.model.network(batch, self.model.embed(words))
        device = self.hardware.device
        answers = on(device, epoch.answers[chosen])
        taught = self._guidance and on(device, self._guidance.for_windows(origins, windows))
        loss = span_loss(logits, answers, taught)
        if self.config.objective == "mixed":
            loss = loss + self_critical_loss(logits, answers, batch, words)
        return loss

    def _tuned_encoder_parameters(self) -> list[nn.Parameter]:
        """Those of the encoder's last layers. Its other layers are frozen."""
        network, wanted = self.model.network, self.config.tuned_layers
        layers = network.bert.layers if isinstance(network, Accurate) else nn.ModuleList()
        if (frozen := len(layers) - wanted) < 0:
            raise PyqaError(f"--tuned-layers {wanted}: the model has {len(layers)} encoder layers")
        layers[:frozen].requires_grad_(False)
        if self.hardware.int8:
            use_int8(layers[:frozen])
        return list(layers[frozen:].parameters())
