"""The server's hold on a process that has a reader.

About half of the work on a small batch is Python, so threads would only take turns.
"""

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


class Worker:
    def __init__(self, plan: worker_process.Plan) -> None:
        self._plan, self.is_broken, self._is_retired = plan, False, False
        self._process: BaseProcess | None = None
        self._channel: Channel | None = None

    async def start(self) -> str:
        """Gives the model's name once it has loaded."""
        self._kill()
        ours, theirs = socket.socketpair()
        self._channel = await Channel.over(ours)
        with theirs:
            if self._is_retired:
                raise PyqaError("the server is stopping")
            self._process = _spawn(self._plan, theirs)
        try:
            loaded = await self._channel.receive()
        except CLOSED:
            loaded = PyqaError("a worker died while loading the model; try fewer --workers")
        self.is_broken = isinstance(loaded, PyqaError)
        if self.is_broken:
            self._kill()
            raise loaded
        return loaded

    def pid(self) -> int:
        """0 while there is no process."""
        return (self._process and self._process.pid) or 0

    async def answer(self, requests: list[Request]) -> list[Outcome]:
        """A worker that dies, as for lack of memory, fails only the batch that it was on."""
        try:
            if not (self._process and self._process.is_alive()):
                await self.start()
            assert self._channel
            self._channel.send(requests)
            return await self._channel.receive()
        except PyqaError as error:  # from loading, so it holds no request's text
            return [Failure(str(error)) for _ in requests]
        except Exception as error:
            self._kill()
            return [Failure(f"a lost worker ({Failure.of(error)})") for _ in requests]

    def retire(self) -> None:
        """At once, since no one is waiting for what it may be working on."""
        self._is_retired = True
        self._kill()

    def _kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
        if self._channel:
            self._channel.outgoing.close()
        self._process = self._channel = None


def _spawn(plan: worker_process.Plan, end: socket.socket) -> BaseProcess:
    """It is born with signals blocked, so that one to the whole group leaves it to finish."""
    process = multiprocessing.get_context("spawn").Process(
        target=worker_process.main, args=(plan, end)
    )
    resource_tracker.ensure_running()  # Starting this would unblock them.
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)
    return process
