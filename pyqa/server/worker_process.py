"""The life of a worker's process: it loads a reader, and answers batches until the server goes."""

import gc
import multiprocessing
import os
import socket
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import uvloop

import pyqa
from pyqa.errors import PyqaError
from pyqa.server.channel import CLOSED, Channel

if TYPE_CHECKING:  # The server's own process imports this module, and never loads torch.
    from pyqa.reader.reader import Reader

_LONG_WORK_NICENESS = 5


class Plan(NamedTuple):
    model: list[str] | None
    device: str | None
    precision: str | None
    threshold: float | None
    sharers: int  # how many workers for short requests divide the cores
    is_long: bool = False  # One for long requests uses every core, but gives way to the others.


class Loaded(NamedTuple):
    name: str
    parameters: int


def main(plan: Plan, end: socket.socket) -> None:
    threading.Thread(target=_leave_with_the_server, daemon=True).start()
    with suppress(*CLOSED):
        uvloop.run(_serve(plan, end))


async def _serve(plan: Plan, end: socket.socket) -> None:
    channel = await Channel.over(end)
    try:
        reader = _load(plan)
    except (PyqaError, OSError) as error:
        channel.send(PyqaError(str(error)))
        await channel.receive()  # until the server has read that, and stops this process
        return
    from pyqa.server import work

    gc.freeze()  # Otherwise each full collection walks all of PyTorch's objects.
    gc.enable()
    scorer = reader.scorer
    channel.send(Loaded(scorer.name, sum(weight.numel() for weight in scorer.model.parameters())))
    while True:
        channel.send(work.answer(reader, await channel.receive()))


def _load(plan: Plan) -> "Reader":
    if plan.is_long:
        os.nice(_LONG_WORK_NICENESS)
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # Spinning would waste shared cores.
    gc.disable()
    import torch

    if not plan.is_long:
        torch.set_num_threads(max(1, torch.get_num_threads() // plan.sharers))
    reader = pyqa.load(
        plan.model, device=plan.device, precision=plan.precision, threshold=plan.threshold
    )
    reader.answer("Who won?", "Ada won.")  # The first call sets up much.
    return reader


def _leave_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
