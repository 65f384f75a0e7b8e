"""Coordinates the processes that torchrun starts. Everything also works in a single process."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from pyqa.errors import PyqaError

T = TypeVar("T")

# Long, since the others wait while the leader runs a teacher. A dead process is noticed at once.
_TIMEOUT = timedelta(days=2)


class World(NamedTuple):
    """This process's place in the group. All processes must make the same calls in order."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0

    @property
    def leads(self) -> bool:
        """Whether this is the leader, the one process that writes files and prints results."""
        return self.rank == 0

    def share(self, count: int) -> slice:
        """Returns this process's slice of `count` items."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def device(self, name: str | None) -> str | None:
        """Returns the device to use, giving each process on a host its own GPU."""
        if self.size == 1 or name not in (None, "cuda"):
            return name
        import torch

        return f"cuda:{self.local_rank}" if torch.cuda.is_available() else name

    def gather(self, value: T) -> list[T]:
        """Returns every process's value, in order of rank."""
        if self.size == 1:
            return [value]
        from torch import distributed

        values: list[Any] = [None] * self.size
        with self.together():
            distributed.all_gather_object(values, value)
        return values

    def from_leader(self, work: Callable[[], T]) -> T:
        """Runs `work` in the leader only. Every process gets its result or its PyqaError."""
        if self.size == 1:
            return work()
        from torch import distributed

        outcome: list[Any] = [None]
        try:
            outcome = [work() if self.leads else None]
        except PyqaError as error:
            outcome = [error]
        with self.together():
            distributed.broadcast_object_list(outcome, src=0)
        if isinstance(outcome[0], PyqaError):
            raise outcome[0]
        return outcome[0]

    @contextmanager
    def together(self) -> Iterator[None]:
        """Turns a communication failure in the block into a PyqaError."""
        try:
            yield
        except RuntimeError as error:
            if self.size == 1 or not any(name in str(error).lower() for name in ("gloo", "nccl")):
                raise
            raise PyqaError(f"process {self.rank} lost touch with another, which stopped") from None


ALONE = World()


@contextmanager
def joining() -> Iterator[World]:
    """Joins torchrun's process group, if there is one. In the block, only the leader logs."""
    if int(os.environ.get("WORLD_SIZE") or 1) == 1 or "LOCAL_RANK" not in os.environ:
        yield ALONE
        return
    # Import this before the group exists. Imported later, it keeps the group alive in its default
    # arguments, and the group's threads can then abort the process as Python exits.
    import torch.distributed.nn
    from torch import distributed

    owns_group = not distributed.is_initialized()
    if owns_group:
        has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=_TIMEOUT
        )
    world = World(
        distributed.get_rank(), distributed.get_world_size(), int(os.environ["LOCAL_RANK"])
    )
    log = logging.getLogger("pyqa")
    was_disabled = log.disabled
    log.disabled = was_disabled or not world.leads
    try:
        yield world
    finally:
        log.disabled = was_disabled
        if owns_group:
            distributed.destroy_process_group()
