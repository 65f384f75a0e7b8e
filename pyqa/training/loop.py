"""The training loop, with checkpoints. A resumed run gives the same weights as an unbroken one."""

import logging
import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor

from pyqa.datasets.examples import Example, fingerprint
from pyqa.errors import PyqaError
from pyqa.io.outputs import holding
from pyqa.nn.saving import save_model
from pyqa.processes import ALONE, World
from pyqa.store.folder import METRICS
from pyqa.training.config import TrainConfig
from pyqa.training.progress import STEPS_PER_UPDATE, Monitor, monitoring
from pyqa.training.run_folder import Checkpoint, RunFolder
from pyqa.training.selection import Selection
from pyqa.training.torch_state import isolated_torch_state
from pyqa.training.trainer import Step, Trainer, build_trainer, training_hardware
from pyqa.training.validation import snapshot

log = logging.getLogger("pyqa")

_SECONDS_PER_CHECKPOINT = 20
_MOST_TIME_ON_CHECKPOINTS = 0.03  # as a share of the run's time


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

    `sources` are saved with the settings while the run lasts, so that resuming can find the data.
    """
    folder = RunFolder(out, resume)
    world.from_leader(folder.saved_settings)
    hardware = training_hardware(config, world)
    with isolated_torch_state(hardware.device, config.threads), ExitStack() as stack:
        trainer = build_trainer(config, examples, hardware, world)
        inputs = {"data": fingerprint(examples, dev_examples), **trainer.checksums}
        if any(theirs != inputs for theirs in world.gather(inputs)):
            raise PyqaError("the processes were not all given the same data and models")
        place = f"{hardware}, in {world.size} processes" if world.size > 1 else hardware
        arch = trainer.model.config.arch
        log.info("Training %s on %d questions, on %s", arch, len(examples), place)

        world.from_leader(lambda: stack.enter_context(holding(out)))
        checkpoint = world.from_leader(folder.prepare)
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
    """Drives a trainer, and does the logging, scoring and saving between its steps."""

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
        """Starts a new run: scores the model to be fine-tuned, and writes a first checkpoint."""
        self._monitor.start(step=0, seconds=0, log="")
        if self._trainer.config.init is not None:
            self._monitor.record(**self._selection.evaluate(0))
        self._write_checkpoint()

    def restore(self, checkpoint: Checkpoint) -> None:
        trainer, selection, notes = self._trainer, self._selection, checkpoint.notes
        try:
            trainer.restore(
                _under_prefix("trainer.", checkpoint.tensors), notes["progress"]["step"]
            )
            selection.scores, selection.before = notes["best"], notes["before"]
            if selection.scores.get("epoch"):
                selection.model = snapshot(trainer.model)
            selection.model.load_state_dict(
                _under_prefix("best.", checkpoint.tensors), strict=False
            )
        except (KeyError, RuntimeError):
            raise PyqaError(
                f"{self._folder.path}: its checkpoint does not fit its settings"
            ) from None
        if notes["format_version"] == 1:  # Format 1 scored models without abstaining.
            selection.rescore()
        self._monitor.start(**notes["progress"])
        self._saved_step = trainer.optimiser.steps
        log.info("Resuming after step %d of %d", self._saved_step, trainer.total_steps)

    def take_steps(self) -> None:
        """Trains until the last step, or until any process gets Ctrl-C or SIGTERM."""
        trainer = self._trainer
        with _deferring_signals() as signals:
            for step in trainer.steps():
                self._monitor.step(*step)
                votes = self._world.gather(
                    (bool(signals), time.monotonic() >= self._next_checkpoint)
                )
                must_stop, checkpoint_is_due = map(any, zip(*votes, strict=True))
                self._after_step(step, must_checkpoint=must_stop or checkpoint_is_due)
                if must_stop:
                    log.info(
                        "Stopped after step %d; to go on, add %s",
                        self._saved_step,
                        self._resume_flags,
                    )
                    break
        if trainer.optimiser.steps < trainer.total_steps:
            raise PyqaError(f"training was stopped by a signal; to go on, add {self._resume_flags}")

    def _after_step(self, step: Step, must_checkpoint: bool) -> None:
        """Checks the loss, scores the model and writes a checkpoint, each when it is due."""
        trainer = self._trainer
        if must_checkpoint or step.ends_epoch or trainer.optimiser.steps % STEPS_PER_UPDATE == 0:
            self._require_finite()
        if step.ends_epoch:
            self._monitor.record(**self._selection.evaluate(step.epoch))
            if self._selection.scores["epoch"] == step.epoch:
                self._world.from_leader(self._save_best_model)
        if must_checkpoint or (step.ends_epoch and trainer.data.steps_per_epoch > STEPS_PER_UPDATE):
            self._write_checkpoint()

    def finish(self) -> dict[str, Any]:
        """Saves the calibrated best model and the result, then deletes the checkpoint."""
        result = self._selection.finish()
        self._save_best_model()
        ending = {"result": result, "fingerprint": self._inputs["data"]}
        self._folder.write_settings(self._trainer.config.as_saved() | ending)
        self._folder.drop_checkpoint()
        return result

    @property
    def _resume_flags(self) -> str:
        return f"--resume --out {self._folder.path}"

    def _require_finite(self) -> None:
        if not all(self._world.gather(self._trainer.is_finite())):
            raise PyqaError(
                f"the loss or its gradient was not finite by step {self._trainer.optimiser.steps}."
                f" The checkpoint of step {self._saved_step} is sound: add {self._resume_flags},"
                " with a lower --learning-rate"
            )

    def _save_best_model(self) -> None:
        save_model(self._selection.model, self._folder.path)

    def _write_checkpoint(self) -> None:
        started, trainer, selection = time.monotonic(), self._trainer, self._selection
        tensors = {f"trainer.{name}": x for name, x in trainer.state().items()}
        tensors |= {
            f"best.{name}": x for name, x in trainer.trainable_weights(selection.model).items()
        }
        notes = {"inputs": self._inputs, "best": selection.scores, "before": selection.before}
        checkpoint = Checkpoint(tensors, notes | {"progress": self._monitor.state()})
        self._world.from_leader(lambda: self._folder.write_checkpoint(checkpoint))
        self._saved_step, now = trainer.optimiser.steps, time.monotonic()
        pause = max(_SECONDS_PER_CHECKPOINT, (now - started) / _MOST_TIME_ON_CHECKPOINTS)
        self._next_checkpoint = now + pause


def _under_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}


@contextmanager
def _deferring_signals() -> Iterator[list[int]]:
    """Holds back SIGINT and SIGTERM until the block ends, so that it can write a checkpoint.

    Yields the list of signals received so far. A third signal takes effect at once.
    """
    received: list[int] = []
    usual: dict[int, Any] = {}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        if len(received) > 2:  # Under torchrun, one Ctrl-C arrives twice.
            restore()
            received.clear()
            signal.raise_signal(number)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                usual[number] = signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])
