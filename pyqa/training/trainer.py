"""A model, its training data and its optimiser, and the steps that they take."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pyqa.datasets.examples import Example
from pyqa.errors import PyqaError
from pyqa.loading import load_reader
from pyqa.nn.accurate import Accurate
from pyqa.nn.hardware import choose_hardware
from pyqa.nn.model import Model
from pyqa.nn.hardware import on
from pyqa.processes import ALONE, World
from pyqa.store.tensor_file import checksum
from pyqa.text.words import Integers
from pyqa.training.augmentation import Epoch, Variation, typed_carelessly, wrapped
from pyqa.training.config import TrainConfig
from pyqa.training.objective import self_critical_loss, span_loss
from pyqa.training.optimiser import Optimiser
from pyqa.training.replica import Replica
from pyqa.training.rows import locate_answers, make_rows, shuffle_into_batches
from pyqa.training.start import fit_to_data, new_model, trained_model, word_table
from pyqa.training.teacher import consult
from pyqa.training.validation import snapshot
from pyqa.nn.word_table import WordTable
from pyqa_kernels import use_int8


class Step(NamedTuple):
    epoch: int  # from 1
    loss: Tensor
    windows: int
    ends_epoch: bool


class Trainer:
    def __init__(
        self,
        config: TrainConfig,
        examples: Sequence[Example],
        table: WordTable | None = None,
        world: World = ALONE,
    ) -> None:
        """A `table` saves reading the one that `config` names."""
        self.config, self.world = config, world
        self.hardware = choose_hardware(world.device(config.device), config.precision)
        torch.manual_seed(config.seed)
        self._random, device = np.random.default_rng(config.seed), self.hardware.device

        if config.init is None:
            model = new_model(config, table or word_table(config))
        else:
            model = trained_model(config.init)
        # A new model's other weights are random, and a checkpoint replaces them.
        given = model.state_dict() if config.init else {"table": model.words.table}
        self.checksums: dict[str, object] = {"starting weights or word vectors": checksum(given)}
        if config.threshold is not None:  # The starting model is judged by it too.
            model.config = model.config.model_copy(update={"threshold": config.threshold})
        self.model = model.to(device)
        tuned_table = model.words.thaw() if config.tune_vectors else None
        self.starting_model, tuned = snapshot(model), self._tuned_encoder_parameters()

        labelled = locate_answers(wrapped(typed_carelessly(examples, self._random), config.seed))
        fit_to_data(model, config, labelled)
        rows, self._guidance = make_rows(labelled, model.windowing, self._random), None
        if config.teacher is not None:
            teacher = config.teacher, str(device), config.precision or "int8"
            self._guidance = world.from_leader(
                lambda: consult(load_reader(*teacher), examples, labelled, rows)
            )
        self.checksums["teachers"] = self._guidance and self._guidance.teacher.hex()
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
            math.ceil(self._variation.size / config.batch_size), self._variation.labelled_size
        )
        self.total_steps = math.ceil(config.epochs * self.steps_per_epoch)
        self.optimiser = Optimiser(
            model, config, self.total_steps, self.hardware.dtype, tuned, tuned_table
        )
        self._replica = Replica(model, world, device)
        self._total_loss = torch.zeros((), device=device)
        if not world.leads:  # Each process drops out other features.
            torch.manual_seed(config.seed + world.rank)

    def __str__(self) -> str:
        return str(self.hardware) + (f", in {self.world.size} processes" * (self.world.size > 1))

    def is_finite(self) -> bool:
        """Whether every loss so far has been, and the weights are."""
        return bool((self._total_loss + self.optimiser.values.sum()).isfinite())

    def trained(self, model: Model) -> dict[str, Tensor]:
        """The tensors that training changes, from the model or a snapshot of it."""
        live, weights = self.model.state_dict(keep_vars=True), model.state_dict()
        return {name: weights[name] for name, tensor in live.items() if tensor.requires_grad}

    def state(self) -> dict[str, Tensor]:
        """All that later steps depend on. The data's order is drawn again from the seed."""
        weights = {name: x.clone() for name, x in self.trained(self.model).items()}
        device = self.hardware.device
        random = torch.get_rng_state() if device.type == "cpu" else torch.cuda.get_rng_state(device)
        states = torch.stack(self.world.gather(random))
        return weights | self.optimiser.state() | {f"random.{device.type}": states}

    @torch.no_grad()
    def restore(self, state: Mapping[str, Tensor], steps: int) -> None:
        for name, tensor in self.trained(self.model).items():
            tensor.copy_(state[name].view_as(tensor))
        self.optimiser.restore(state, steps)
        device = self.hardware.device
        # A run that has moved to another device, or gained processes, draws other dropouts.
        for random in state.get(f"random.{device.type}", ())[self.world.rank :][:1]:
            if device.type == "cpu":
                torch.set_rng_state(random.clone())
            else:
                torch.cuda.set_rng_state(random.clone(), device)

    def steps(self) -> Iterator[Step]:
        """Takes one step for each that is asked for."""
        for number, done in enumerate(range(0, self.total_steps, self.steps_per_epoch), start=1):
            epoch = self._variation.epoch(self._random)
            batches = shuffle_into_batches(
                epoch.windows, epoch.repeats, self.steps_per_epoch, self._random
            )
            batches = batches[: self.total_steps - done]
            for chosen in batches[max(0, self.optimiser.steps - done) :]:
                # A process with no share of a small batch must still take part in the step.
                mine = chosen[self.world.share(len(chosen))]
                loss = self._loss(epoch, mine if len(mine) else chosen[:1])
                self._replica.backward(loss, share=len(mine) / len(chosen))
                self.optimiser.step()
                self._total_loss += loss.detach()
                yield Step(number, loss.detach(), len(chosen), ends_epoch=chosen is batches[-1])

    def _loss(self, epoch: Epoch, chosen: Integers) -> Tensor:
        origins, windows = epoch.origins[chosen], epoch.windows.take(chosen)
        batch, words = self._batcher.batch_with_words(
            self._questions.take(origins), windows, epoch.cuts.take(chosen)
        )
        with self.hardware.autocast():
            logits = self._replica.logits(batch, words)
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
