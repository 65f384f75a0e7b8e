"""Showing how a run is going, and logging it to a file."""

import json
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from torch import Tensor

from pyqa.errors import PyqaError

log = logging.getLogger("pyqa")

_STEPS_PER_UPDATE = 20  # Reading the loss waits for the GPU.
_SECONDS_PER_LINE = 10


class Monitor:
    def __init__(self, bar: Progress, metrics_file: Path, total_steps: int) -> None:
        self._bar, self._metrics_file, self._total_steps = bar, metrics_file, total_steps
        self._task = bar.add_task("starting", total=total_steps)
        self._started = self._last_line = time.perf_counter()
        self._steps = self._windows = 0
        self._losses: list[Tensor] = []

    def step(self, epoch: int, loss: Tensor, windows: int, ends_epoch: bool) -> None:
        self._steps += 1
        self._windows += windows
        self._bar.advance(self._task)
        self._losses.append(loss.detach())
        if ends_epoch or len(self._losses) == _STEPS_PER_UPDATE:
            self._update(epoch)

    def record(self, **values: float) -> None:
        """Appends a line to the metrics file."""
        row = {"step": self._steps, "seconds": round(time.perf_counter() - self._started, 2)}
        with self._metrics_file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row | values) + "\n")

    def _update(self, epoch: int) -> None:
        loss = float(sum(self._losses)) / len(self._losses)
        self._losses.clear()
        if not math.isfinite(loss):
            raise PyqaError(f"the loss is {loss} at step {self._steps}; lower --learning-rate")
        self.record(epoch=epoch, loss=round(loss, 4))
        now = time.perf_counter()
        elapsed = now - self._started
        left = timedelta(seconds=round(elapsed * (self._total_steps / self._steps - 1)))
        speed = self._windows / elapsed
        status = f"epoch {epoch}  loss {loss:.3f}  {speed:,.0f} windows/s  {left} left"
        self._bar.update(self._task, description=status)
        if self._bar.disable and now - self._last_line >= _SECONDS_PER_LINE:
            self._last_line = now
            log.info("%3.0f%%  %s", 100 * self._steps / self._total_steps, status)


@contextmanager
def monitoring(metrics_file: Path, total_steps: int) -> Iterator[Monitor]:
    """A live bar on a terminal, and a line now and then anywhere else."""
    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    with Progress(
        *columns, console=console, refresh_per_second=2, disable=not console.is_interactive
    ) as bar:
        yield Monitor(bar, metrics_file, total_steps)
