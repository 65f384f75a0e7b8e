"""Shows a run's progress, and writes its metrics file."""

import json
import logging
import math
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor

from pyqa.errors import PyqaError
from pyqa.io.outputs import write_output

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("pyqa")

STEPS_PER_UPDATE = 20  # Reading the loss at every step would stall a GPU.
_SECONDS_PER_LINE = 10


class Monitor:
    """Updates the progress bar and the metrics file as steps finish."""

    def __init__(self, bar: "Progress", metrics_file: Path | None, total_steps: int) -> None:
        self._bar, self._metrics_file, self._total_steps = bar, metrics_file, total_steps
        self._task = bar.add_task("starting", total=total_steps)
        self._losses: list[Tensor] = []

    def start(self, step: int, seconds: float, log: str) -> None:
        """Starts the clock and rewrites the metrics file. To resume, pass what `state` returned."""
        self._started = self._last_line = time.perf_counter()
        self._steps = self._first_step = step
        self._earlier_seconds, self._log, self._windows = seconds, [log], 0
        self._bar.update(self._task, completed=step)
        if self._metrics_file:
            write_output(self._metrics_file, log)

    def state(self) -> dict[str, Any]:
        return {"step": self._steps, "seconds": self._seconds(), "log": "".join(self._log)}

    def step(self, epoch: int, loss: Tensor, windows: int, ends_epoch: bool) -> None:
        self._steps += 1
        self._windows += windows
        self._bar.advance(self._task)
        self._losses.append(loss.detach())
        if ends_epoch or len(self._losses) == STEPS_PER_UPDATE:
            self._update(epoch)

    def record(self, **values: float) -> None:
        """Appends a line to the metrics file."""
        row = {"step": self._steps, "seconds": self._seconds()}
        self._log.append(json.dumps(row | values) + "\n")
        if self._metrics_file:
            try:
                with self._metrics_file.open("a", encoding="utf-8") as file:
                    file.write(self._log[-1])
            except OSError as error:
                raise PyqaError(f"cannot write {self._metrics_file}: {error.strerror}") from None

    def _seconds(self) -> float:
        return round(self._earlier_seconds + time.perf_counter() - self._started, 2)

    def _update(self, epoch: int) -> None:
        loss = float(sum(self._losses)) / len(self._losses)
        self._losses.clear()
        if not math.isfinite(loss):
            return  # JSON cannot hold it, and the loop is about to raise an error.
        self.record(epoch=epoch, loss=round(loss, 4))
        now = time.perf_counter()
        elapsed = now - self._started
        per_step = elapsed / (self._steps - self._first_step)
        left = timedelta(seconds=round(per_step * (self._total_steps - self._steps)))
        speed = self._windows / elapsed
        status = f"epoch {epoch}  loss {loss:.3f}  {speed:,.0f} windows/s  {left} left"
        self._bar.update(self._task, description=status)
        if self._bar.disable and now - self._last_line >= _SECONDS_PER_LINE:
            self._last_line = now
            log.info("%3.0f%%  %s", 100 * self._steps / self._total_steps, status)


@contextmanager
def monitoring(metrics_file: Path | None, total_steps: int) -> Iterator[Monitor]:
    """Yields a monitor that shows a bar on a terminal, and logs occasional lines elsewhere.

    With no `metrics_file`, as in every process but the leader, it shows no bar.
    """
    state = random.getstate()  # Importing rich draws a number from the host's generator.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    random.setstate(state)

    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    with Progress(
        *columns,
        console=console,
        refresh_per_second=2,
        disable=not (metrics_file and console.is_interactive),
    ) as bar:
        yield Monitor(bar, metrics_file, total_steps)
