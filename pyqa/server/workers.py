"""Processes that each hold a reader.

About half of the work on a small batch is Python, so threads would only take turns.
"""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TYPE_CHECKING, NamedTuple

import pyqa
from pyqa.errors import PyqaError
from pyqa.server.failures import Failure, Outcome
from pyqa.server.schemas import Request

if TYPE_CHECKING:  # The server's own process never loads torch.
    from pyqa.inference.reader import Reader

_reader: "Reader | None" = None


class Plan(NamedTuple):
    model: list[str] | None
    device: str | None
    sharers: int  # how many workers divide the cores
    niceness: int = 0


class Worker:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._start()

    def _start(self) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._loaded: Future[tuple[str, int]] = self._process.submit(_load, self._plan)

    def model_name(self) -> str:
        """Waits for the model, and raises what loading it did."""
        try:
            return self._loaded.result()[0]
        except BrokenProcessPool:
            raise PyqaError("a worker died while loading the model; try fewer --workers") from None

    def pid(self) -> int:
        """0 while there is no process with a model."""
        return (
            self._loaded.result()[1] if self._loaded.done() and not self._loaded.exception() else 0
        )

    def is_broken(self) -> bool:
        return self._loaded.done() and not self.pid()

    async def answer(self, requests: list[Request]) -> list[Outcome]:
        """A worker that dies, as for lack of memory, fails only the batch that it was on."""
        try:
            try:
                running = await self._submit(requests)
            except (BrokenProcessPool, PyqaError):
                self.stop()
                self._start()
                running = await self._submit(requests)
            return await asyncio.wrap_future(running)
        except PyqaError as error:  # from loading, so it holds no request's text
            return [Failure(str(error)) for _ in requests]
        except Exception as error:
            return [Failure.of(error) for _ in requests]

    async def _submit(self, requests: list[Request]) -> Future[list[Outcome]]:
        if not self.pid():
            await asyncio.wrap_future(self._loaded)
        return self._process.submit(_answer, requests)

    def stop(self) -> None:
        """At once, since no one is waiting for what it may be working on."""
        for child in multiprocessing.active_children():
            if child.pid == self.pid():
                child.kill()
        self._process.shutdown(cancel_futures=True)


def _load(plan: Plan) -> tuple[str, int]:
    global _reader
    # A signal to the whole group must leave the workers to finish what the server has accepted.
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_leave_with_the_server, daemon=True).start()
    os.nice(plan.niceness)
    gc.disable()
    import torch

    torch.set_num_threads(max(1, torch.get_num_threads() // plan.sharers))
    _reader = pyqa.load(plan.model, device=plan.device)
    _reader.answer("Who won?", "Ada won.")  # The first call sets up much.
    gc.freeze()  # Otherwise each full collection walks all of PyTorch's objects.
    gc.enable()
    return _reader.scorer.name, os.getpid()


def _answer(requests: list[Request]) -> list[Outcome]:
    from pyqa.server import work

    assert _reader
    return work.answer(_reader, requests)


def _leave_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
