"""Answering concurrent requests together, with long work kept out of the way of short."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from pyqa.errors import PyqaError
from pyqa.server.cost import cost_of
from pyqa.server.failures import Outcome, OverloadError
from pyqa.server.metrics import Metrics
from pyqa.server.schemas import Request
from pyqa.server.workers import Worker

_SHORT_COST, _BATCH_COST = 100_000, 300_000
_MOST_REQUESTS, _MOST_SHORT_COST = 512, 10_000_000  # that may wait
_COST_PER_BYTE = 3  # Prose costs about 1.7 for each character.
_SECONDS_OF_PATIENCE = 0.2  # After this long, a client may have left.


class Lanes:
    """The last worker takes the long requests."""

    def __init__(self, workers: Sequence[Worker], most_bytes: int, metrics: Metrics) -> None:
        self._most_cost = _COST_PER_BYTE * most_bytes
        self._short = _Lane("short", _MOST_SHORT_COST, workers[:-1], metrics)
        self._long = _Lane("long", 4 * self._most_cost, workers[-1:], metrics)

    async def answer(self, request: Request, has_left: Callable[[], Awaitable[bool]]) -> bytes:
        if (cost := cost_of(request)) > self._most_cost:
            raise PyqaError(
                "reading each question with each window of its text is too much for one request;"
                " send fewer documents, shorter questions or larger windows"
            )
        future = asyncio.get_running_loop().create_future()
        lane = self._short if cost <= _SHORT_COST else self._long
        lane.add(_Waiting(request, cost, time.monotonic(), has_left, future))
        if isinstance(outcome := await future, Exception):
            raise outcome
        return outcome


class _Waiting(NamedTuple):
    request: Request
    cost: int
    since: float
    has_left: Callable[[], Awaitable[bool]]
    outcome: asyncio.Future[Outcome]

    def settle(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class _Lane:
    """An idle worker starts on a request at once, and takes those that come meanwhile together."""

    def __init__(
        self, name: str, most_cost: int, workers: Sequence[Worker], metrics: Metrics
    ) -> None:
        self._cost, self._most_cost, self._idle = 0, most_cost, list(workers)
        self._waiting: deque[_Waiting] = deque()
        self._tasks: dict[Worker, asyncio.Task[None]] = {}  # The event loop keeps no reference.
        self._batch_sizes = metrics.batch_requests.labels(name)
        metrics.waiting.labels(name).set_function(lambda: len(self._waiting))

    def add(self, entry: _Waiting) -> None:
        if len(self._waiting) >= _MOST_REQUESTS or self._cost + entry.cost > self._most_cost:
            raise OverloadError
        self._cost += entry.cost
        self._waiting.append(entry)
        if self._idle:
            worker = self._idle.pop()
            self._tasks[worker] = asyncio.create_task(self._work(worker))

    async def _work(self, worker: Worker) -> None:
        while batch := await self._next_batch():
            self._batch_sizes.observe(len(batch))
            outcomes = await worker.answer([entry.request for entry in batch])
            for entry, outcome in zip(batch, outcomes, strict=True):
                entry.settle(outcome)
        self._idle.append(worker)

    async def _next_batch(self) -> list[_Waiting]:
        batch, cost = [], 0
        while self._waiting and cost < _BATCH_COST:
            self._cost -= (entry := self._waiting.popleft()).cost
            if time.monotonic() - entry.since > _SECONDS_OF_PATIENCE and await entry.has_left():
                entry.settle(OverloadError())
            else:
                batch.append(entry)
                cost += entry.cost
        return batch
