"""The server's hold on a process that has a reader.

About half of the work on a small batch is Python, so threads would only take turns.
"""

import asyncio
import logging
import multiprocessing
import signal
import socket
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess

from pyqa.errors import PyqaError
from pyqa.server import worker_process
from pyqa.server.channel import CLOSED, Channel
from pyqa.server.failures import Failure, Outcome
from pyqa.server.schemas import Request

log = logging.getLogger("pyqa")

_SECONDS_BETWEEN_TRIES = 5


class Worker:
    """If its process dies, as for lack of memory, only the batch in hand fails."""

    def __init__(self, plan: worker_process.Plan) -> None:
        self._plan, self.is_ready, self.is_broken = plan, False, False
        self._process: BaseProcess | None = None
        self._channel: Channel | None = None
        self._reloading: asyncio.Task[None] | None = None
        self._next_try: asyncio.TimerHandle | None = None

    async def start(self) -> worker_process.Loaded:
        ours, theirs = socket.socketpair()
        with theirs:
            self._channel = await Channel.over(ours)
            self._process = process = _spawn(self._plan, theirs)
        try:
            loaded = await self._channel.receive()
        except CLOSED:
            loaded = PyqaError("a worker died while loading the model; try fewer --workers")
        if isinstance(loaded, PyqaError):
            raise loaded
        self.is_ready, self.is_broken = True, False
        asyncio.get_running_loop().add_reader(process.sentinel, self._replace)
        return loaded

    def pid(self) -> int:
        """0 while there is no process."""
        return (self._process and self._process.pid) or 0

    async def answer(self, requests: list[Request]) -> list[Outcome]:
        if self._reloading:
            await self._reloading
        if not (channel := self._channel):
            return [Failure("no worker has the model") for _ in requests]
        try:
            channel.send(requests)
            return await channel.receive()
        except Exception as error:
            if channel is self._channel:
                self._replace()
            cause = "its worker died" if isinstance(error, CLOSED) else str(Failure.of(error))
            return [Failure(cause) for _ in requests]

    def stop(self) -> None:
        """At once, since no one is waiting for what it may be working on."""
        for pending in self._reloading, self._next_try:
            if pending:
                pending.cancel()
        self._kill()

    def _replace(self) -> None:
        log.error("A worker ended with status %s, and starts again", self._kill())
        self._begin_reloading()

    def _begin_reloading(self) -> None:
        self._reloading = asyncio.create_task(self._reload())

    async def _reload(self) -> None:
        try:
            await self.start()
        except (PyqaError, OSError) as error:  # These hold no request's text.
            log.error("A worker could not start: %s", error)
            self._kill()
            self.is_broken, loop = True, asyncio.get_running_loop()
            self._next_try = loop.call_later(_SECONDS_BETWEEN_TRIES, self._begin_reloading)

    def _kill(self) -> int | None:
        process, channel = self._process, self._channel
        self._process, self._channel, self.is_ready = None, None, False
        if process:
            asyncio.get_running_loop().remove_reader(process.sentinel)
            process.kill()
            process.join()
        if channel:
            channel.outgoing.close()
        return process.exitcode if process else None


def _spawn(plan: worker_process.Plan, end: socket.socket) -> BaseProcess:
    """It is born with signals blocked, so that one to the whole group leaves it to finish."""
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=worker_process.main, args=(plan, end))
    resource_tracker.ensure_running()  # Starting this would unblock them.
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)
    return process
