"""The training step, and building the model, data and optimiser that it needs."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, distributed, nn

from pyqa.datasets.examples import Example
from pyqa.nn.hardware import Hardware, choose_hardware
from pyqa.nn.model import Model
from pyqa.nn.word_table import WordTable
from pyqa.processes import ALONE, World
from pyqa.text.words import Integers
from pyqa.training.augmentation import Epoch
from pyqa.training.config import TrainConfig
from pyqa.training.data import TrainingData, prepare_data
from pyqa.training.objective import self_critical_loss, span_loss
from pyqa.training.optimiser import Optimiser
from pyqa.training.starting_model import freeze_encoder, starting_checksum, starting_model
from pyqa.training.torch_state import random_state, seed_generators, set_random_state
from pyqa.training.validation import snapshot


class Step(NamedTuple):
    """The result of one optimiser step."""

    epoch: int  # from 1
    loss: Tensor
    windows: int
    ends_epoch: bool


@dataclass(eq=False, repr=False)
class Trainer:
    """Takes optimiser steps, and saves and restores their state. `build_trainer` makes one."""

    config: TrainConfig
    hardware: Hardware
    world: World
    model: Model
    replica: nn.Module  # `model`, wrapped to average gradients if there are several processes
    starting_model: Model  # a copy from before the first step
    data: TrainingData
    optimiser: Optimiser
    checksums: dict[str, object]  # of the inputs that must not change when a run resumes
    total_loss: Tensor

    def train_step(self, epoch: Epoch, rows: Integers) -> Tensor:
        """Trains on one batch of the epoch's rows, and returns the loss."""
        own_rows = rows[self.world.share(len(rows))]
        # A process with no rows of a small batch must still take part, so it runs one at weight 0.
        batch = self.data.batch(epoch, own_rows if len(own_rows) else rows[:1])

        with self.hardware.autocast(), self.world.together():
            logits = self.replica(batch.inputs, batch.words)

        loss = span_loss(logits, batch.answers, batch.teacher_logits)
        if self.config.objective == "mixed":
            loss = loss + self_critical_loss(logits, batch.answers, batch.inputs, batch.words)

        if self.world.size == 1:
            loss.backward()
        else:
            self._backward_across_processes(loss, share=len(own_rows) / len(rows))

        self.optimiser.step()
        # Inside another autocast block, even a disabled one, casts of the old weights stay cached.
        torch.clear_autocast_cache()
        return loss.detach()

    def steps(self) -> Iterator[Step]:
        """Trains from the current step to the last, and yields after each optimiser step."""
        epoch_starts = range(0, self.total_steps, self.data.steps_per_epoch)
        for number, first_step in enumerate(epoch_starts, start=1):
            # A resumed run draws its finished epochs too, to reach the same random state.
            epoch, batches = self.data.next_epoch()
            batches = batches[: self.total_steps - first_step]
            for rows in batches[max(0, self.optimiser.steps - first_step) :]:
                loss = self.train_step(epoch, rows)
                self.total_loss += loss
                yield Step(number, loss, len(rows), ends_epoch=rows is batches[-1])

    @property
    def total_steps(self) -> int:
        return self.optimiser.total_steps

    def is_finite(self) -> bool:
        """Whether the weights and every loss so far are finite."""
        return bool((self.total_loss + self.optimiser.values.sum()).isfinite())

    def trainable_weights(self, model: Model) -> dict[str, Tensor]:
        """Returns the tensors that training changes, from the model or a snapshot of it."""
        live, weights = self.model.state_dict(keep_vars=True), model.state_dict()
        return {name: weights[name] for name, tensor in live.items() if tensor.requires_grad}

    def state(self) -> dict[str, Tensor]:
        """Returns the weights, optimiser state and random state for a checkpoint.

        The order of the data is left out, since it is drawn again from the seed.
        """
        weights = {name: x.clone() for name, x in self.trainable_weights(self.model).items()}
        device = self.hardware.device
        states = torch.stack(self.world.gather(random_state(device)))
        return weights | self.optimiser.state() | {f"random.{device.type}": states}

    @torch.no_grad()
    def restore(self, state: Mapping[str, Tensor], steps: int) -> None:
        for name, tensor in self.trainable_weights(self.model).items():
            tensor.copy_(state[name].view_as(tensor))
        self.optimiser.restore(state, steps)
        device = self.hardware.device
        # There is no saved random state for a new kind of device, or for an added process.
        states = state.get(f"random.{device.type}")
        if states is not None and self.world.rank < len(states):
            set_random_state(device, states[self.world.rank].clone())

    def _backward_across_processes(self, loss: Tensor, share: float) -> None:
        """Computes the whole batch's gradient. `loss` is the mean over this process's `share`."""
        table, processes = self.model.words.table, self.world.size
        with self.world.together():
            (loss * (share * processes)).backward()
            if table.grad is not None:  # It is sparse, which gloo can sum and NCCL cannot.
                distributed.all_reduce(total := table.grad.coalesce().cpu())
                table.grad = total.to(table.device) / processes


def training_hardware(config: TrainConfig, world: World = ALONE) -> Hardware:
    return choose_hardware(world.device(config.device), config.precision)


def build_trainer(
    config: TrainConfig,
    examples: Sequence[Example],
    hardware: Hardware,
    world: World = ALONE,
    table: WordTable | None = None,
) -> Trainer:
    """Seeds torch, then builds the model, the data and the optimiser.

    Call it and train inside `isolated_torch_state`. Pass `table` if it has already been read.
    """
    device = hardware.device
    seed_generators(device, config.seed)

    model = starting_model(config, table)
    checksums: dict[str, object] = {
        "starting weights or word vectors": starting_checksum(model, config)
    }
    model.to(device)
    tuned_table = model.words.thaw() if config.tune_vectors else None
    before_training = snapshot(model)
    tuned_encoder = freeze_encoder(model, config.tuned_layers, hardware.int8)

    data = prepare_data(config, examples, model, device, world)
    checksums["teachers"] = data.teacher_logits.fingerprint.hex() if data.teacher_logits else None

    total_steps = math.ceil(config.epochs * data.steps_per_epoch)
    optimiser = Optimiser(model, config, total_steps, hardware.dtype, tuned_encoder, tuned_table)
    replica = _replicate(model, world)
    if not world.leads:  # Each process needs its own dropout masks.
        seed_generators(device, config.seed + world.rank)
    return Trainer(
        config=config,
        hardware=hardware,
        world=world,
        model=model,
        replica=replica,
        starting_model=before_training,
        data=data,
        optimiser=optimiser,
        checksums=checksums,
        total_loss=torch.zeros((), device=device),
    )


def _replicate(model: Model, world: World) -> nn.Module:
    if world.size == 1:
        return model
    with world.together(), warnings.catch_warnings():
        # The argument that replaces it is not in every supported PyTorch.
        warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
        return nn.parallel.DistributedDataParallel(model, broadcast_buffers=False)
