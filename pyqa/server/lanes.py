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

_SHORT_COST, _SHORT_COST_OF_LARGE_MODELS, _SMALL_MODEL_PARAMETERS = 100_000, 10_000, 1_000_000
_SHORTS_PER_BATCH, _SHORTS_WAITING, _LONGS_WAITING = 3, 100, 4  # each at its greatest cost
_MOST_REQUESTS = 512  # that may wait
_COST_PER_BYTE = 3  # Prose costs about 1.7 for each character.
_SECONDS_OF_PATIENCE = 0.2  # After this long, a client may have left.


class Lanes:
    """The last worker takes the long requests. The larger the model, the less counts as short."""

    def __init__(
        self, workers: Sequence[Worker], parameters: int, most_bytes: int, metrics: Metrics
    ) -> None:
        self._most_cost = _COST_PER_BYTE * most_bytes
        slowness = max(1, parameters / _SMALL_MODEL_PARAMETERS)
        self._short_cost = short = max(_SHORT_COST_OF_LARGE_MODELS, int(_SHORT_COST / slowness))
        batch = _SHORTS_PER_BATCH * short
        self._short = _Lane("short", batch, _SHORTS_WAITING * short, workers[:-1], metrics)
        self._long = _Lane("long", batch, _LONGS_WAITING * self._most_cost, workers[-1:], metrics)

    async def answer(self, request: Request, has_left: Callable[[], Awaitable[bool]]) -> bytes:
        if (cost := cost_of(request)) > self._most_cost:
            raise PyqaError(
                "reading each question with each window of its text is too much for one request;"
                " send fewer documents, shorter questions or larger windows"
            )
        future = asyncio.get_running_loop().create_future()
        lane = self._short if cost <= self._short_cost else self._long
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
        self,
        name: str,
        batch_cost: int,
        most_cost: int,
        workers: Sequence[Worker],
        metrics: Metrics,
    ) -> None:
        self._cost, self._batch_cost, self._most_cost = 0, batch_cost, most_cost
        self._workers, self._idle = workers, list(workers)
        self._waiting: deque[_Waiting] = deque()
        self._tasks: dict[Worker, asyncio.Task[None]] = {}  # The event loop keeps no reference.
        self._batch_sizes = metrics.batch_requests.labels(name)
        metrics.waiting.labels(name).set_function(lambda: len(self._waiting))

    def add(self, entry: _Waiting) -> None:
        if len(self._waiting) >= _MOST_REQUESTS or self._cost + entry.cost > self._most_cost:
            raise OverloadError
        self._cost += entry.cost
        self._waiting.append(entry)
        self._wake_a_worker()

    def _wake_a_worker(self) -> None:
        if self._waiting and (worker := next(filter(self._may_work, reversed(self._idle)), None)):
            self._idle.remove(worker)
            self._tasks[worker] = asyncio.create_task(self._work(worker))

    def _may_work(self, worker: Worker) -> bool:
        return worker.is_ready or not any(other.is_ready for other in self._workers)

    async def _work(self, worker: Worker) -> None:
        while self._may_work(worker) and (batch := await self._next_batch()):
            self._batch_sizes.observe(len(batch))
            outcomes = await worker.answer([entry.request for entry in batch])
            for entry, outcome in zip(batch, outcomes, strict=True):
                entry.settle(outcome)
        self._idle.append(worker)
        self._wake_a_worker()

    async def _next_batch(self) -> list[_Waiting]:
        batch, cost = [], 0
        while self._waiting and cost < self._batch_cost:
            self._cost -= (entry := self._waiting.popleft()).cost
            if time.monotonic() - entry.since > _SECONDS_OF_PATIENCE and await entry.has_left():
                entry.settle(OverloadError())
            else:
                batch.append(entry)
                cost += entry.cost
        return batch
