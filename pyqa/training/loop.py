"""The training loop, which can stop at any moment and go on to the same weights."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from torch import Tensor

from pyqa.datasets.examples import Example, fingerprint
from pyqa.errors import PyqaError
from pyqa.io.outputs import holding
from pyqa.processes import ALONE, World
from pyqa.store.folder import METRICS, save_model
from pyqa.training.config import TrainConfig
from pyqa.training.progress import STEPS_PER_UPDATE, Monitor, monitoring
from pyqa.training.run_folder import Checkpoint, RunFolder
from pyqa.training.selection import Selection
from pyqa.training.signals import deferring_signals
from pyqa.training.trainer import Trainer
from pyqa.training.validation import snapshot

log = logging.getLogger("pyqa")

_SECONDS_PER_CHECKPOINT = 20
_MOST_TIME_ON_CHECKPOINTS = 0.03


def train(
    config: TrainConfig,
    examples: Sequence[Example],
    dev_examples: Sequence[Example],
    out: Path,
    resume: bool = False,
    world: World = ALONE,
    sources: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Trains a model, keeps the epoch with the best dev F1 in `out`, and returns its scores.

    `sources` are saved with the settings until the end, so that the data can be found again.
    """
    folder = RunFolder(out, resume)
    world.from_leader(folder.saved_settings)
    trainer = Trainer(config, examples, world=world)
    inputs = {"data": fingerprint(examples, dev_examples), **trainer.checksums}
    if any(theirs != inputs for theirs in world.gather(inputs)):
        raise PyqaError("the processes were not all given the same data and models")
    log.info(
        "Training %s on %d questions, on %s", trainer.model.config.arch, len(examples), trainer
    )

    with ExitStack() as stack:
        world.from_leader(lambda: stack.enter_context(holding(out)))
        checkpoint = world.from_leader(folder.open)
        for name, saved in checkpoint.notes["inputs"].items() if checkpoint else ():
            if inputs[name] != saved:
                raise PyqaError(f"{out} holds a run that began with other {name}")
        world.from_leader(lambda: folder.write_settings({**config.as_saved(), **(sources or {})}))
        monitor = stack.enter_context(
            monitoring(out / METRICS if world.leads else None, trainer.total_steps)
        )
        run = _Run(trainer, Selection(trainer, dev_examples), monitor, folder, inputs)
        if checkpoint:
            run.restore(checkpoint)
        else:
            run.begin()
        run.take_steps()
        return world.from_leader(run.finish)


class _Run:
    def __init__(
        self,
        trainer: Trainer,
        selection: Selection,
        monitor: Monitor,
        folder: RunFolder,
        inputs: dict[str, Any],
    ) -> None:
        self._trainer, self._selection, self._monitor = trainer, selection, monitor
        self._folder, self._inputs, self._world = folder, inputs, trainer.world
        self._saved_step, self._next_checkpoint = 0, time.monotonic() + _SECONDS_PER_CHECKPOINT

    def begin(self) -> None:
        self._monitor.start(step=0, seconds=0, log="")
        if self._trainer.config.init is not None:
            self._monitor.record(**self._selection.judge(0))
        self._write_checkpoint()

    def restore(self, checkpoint: Checkpoint) -> None:
        trainer, selection, notes = self._trainer, self._selection, checkpoint.notes
        try:
            trainer.restore(_part("trainer.", checkpoint.tensors), notes["progress"]["step"])
            selection.scores, selection.before = notes["best"], notes["before"]
            if selection.scores.get("epoch"):
                selection.model = snapshot(trainer.model)
            selection.model.load_state_dict(_part("best.", checkpoint.tensors), strict=False)
        except (KeyError, RuntimeError):
            raise PyqaError(
                f"{self._folder.path}: its checkpoint does not fit its settings"
            ) from None
        if notes["format_version"] == 1:  # Its scores came from always answering.
            selection.rescore()
        self._monitor.start(**notes["progress"])
        self._saved_step = trainer.optimiser.steps
        log.info("Resuming after step %d of %d", self._saved_step, trainer.total_steps)

    def take_steps(self) -> None:
        trainer, selection, world = self._trainer, self._selection, self._world
        with deferring_signals() as signals:
            for step in trainer.steps():
                self._monitor.step(*step)
                votes = world.gather((bool(signals), time.monotonic() >= self._next_checkpoint))
                stops, is_due = map(any, zip(*votes, strict=True))
                if (
                    stops
                    or is_due
                    or step.ends_epoch
                    or trainer.optimiser.steps % STEPS_PER_UPDATE == 0
                ):
                    self._require_finite()
                if step.ends_epoch:
                    self._monitor.record(**selection.judge(step.epoch))
                    if selection.scores["epoch"] == step.epoch:
                        world.from_leader(lambda: save_model(selection.model, self._folder.path))
                if (
                    stops
                    or is_due
                    or (step.ends_epoch and trainer.steps_per_epoch > STEPS_PER_UPDATE)
                ):
                    self._write_checkpoint()
                if stops:
                    log.info(
                        "Stopped after step %d; to go on, add %s", self._saved_step, self._resuming
                    )
                    break
        if trainer.optimiser.steps < trainer.total_steps:
            raise PyqaError(f"training was stopped by a signal; to go on, add {self._resuming}")

    def finish(self) -> dict[str, Any]:
        result = self._selection.finish()
        save_model(self._selection.model, self._folder.path)
        ending = {"result": result, "fingerprint": self._inputs["data"]}
        self._folder.write_settings(self._trainer.config.as_saved() | ending)
        self._folder.drop_checkpoint()
        return result

    @property
    def _resuming(self) -> str:
        return f"--resume --out {self._folder.path}"

    def _require_finite(self) -> None:
        if not all(self._world.gather(self._trainer.is_finite())):
            raise PyqaError(
                f"the loss or its gradient was not finite by step {self._trainer.optimiser.steps}."
                f" The checkpoint of step {self._saved_step} is sound: add {self._resuming}, with a"
                " lower --learning-rate"
            )

    def _write_checkpoint(self) -> None:
        started, trainer, selection = time.monotonic(), self._trainer, self._selection
        tensors = {f"trainer.{name}": x for name, x in trainer.state().items()}
        tensors |= {f"best.{name}": x for name, x in trainer.trained(selection.model).items()}
        notes = {"inputs": self._inputs, "best": selection.scores, "before": selection.before}
        checkpoint = Checkpoint(tensors, notes | {"progress": self._monitor.state()})
        self._world.from_leader(lambda: self._folder.write_checkpoint(checkpoint))
        self._saved_step, now = trainer.optimiser.steps, time.monotonic()
        pause = max(_SECONDS_PER_CHECKPOINT, (now - started) / _MOST_TIME_ON_CHECKPOINTS)
        self._next_checkpoint = now + pause


def _part(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}
