"""Answering concurrent requests together, with long work kept out of the way of short."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from pyqa.server.failures import Outcome, OverloadError
from pyqa.server.metrics import Metrics
from pyqa.server.schemas import Request
from pyqa.server.workers import Worker

_SHORT_CHARACTERS, _BATCH_CHARACTERS = 20_000, 200_000
_CHARACTERS_PER_TEXT = 50  # A text has a cost of its own, however short it is.
_MOST_SHORT_REQUESTS, _MOST_LONG_REQUESTS = 512, 16


class Lanes:
    """The last worker takes the long requests."""

    def __init__(self, workers: Sequence[Worker], metrics: Metrics) -> None:
        self._short = _Lane("short", _MOST_SHORT_REQUESTS, workers[:-1], metrics)
        self._long = _Lane("long", _MOST_LONG_REQUESTS, workers[-1:], metrics)

    async def answer(self, request: Request) -> bytes:
        texts = (x for q, c in request.pairs() for x in (q, *([c] if isinstance(c, str) else c)))
        size = sum(len(text) + _CHARACTERS_PER_TEXT for text in texts)
        lane = self._short if size <= _SHORT_CHARACTERS else self._long
        lane.add(entry := _Waiting(request, size, asyncio.get_running_loop().create_future()))
        if isinstance(outcome := await entry.outcome, Exception):
            raise outcome
        return outcome


class _Waiting(NamedTuple):
    request: Request
    size: int
    outcome: asyncio.Future[Outcome]


class _Lane:
    """An idle worker starts on a request at once, and takes those that come meanwhile together."""

    def __init__(self, name: str, most: int, workers: Sequence[Worker], metrics: Metrics) -> None:
        self._most, self._idle = most, list(workers)
        self._waiting: deque[_Waiting] = deque()
        self._tasks: dict[Worker, asyncio.Task[None]] = {}  # The event loop keeps no reference.
        self._batch_sizes = metrics.batch_requests.labels(name)
        metrics.waiting.labels(name).set_function(lambda: len(self._waiting))

    def add(self, entry: _Waiting) -> None:
        if len(self._waiting) >= self._most:
            raise OverloadError
        self._waiting.append(entry)
        if self._idle:
            worker = self._idle.pop()
            self._tasks[worker] = asyncio.create_task(self._work(worker))

    async def _work(self, worker: Worker) -> None:
        while self._waiting:
            batch, size = [], 0
            while self._waiting and size < _BATCH_CHARACTERS:
                batch.append(self._waiting.popleft())
                size += batch[-1].size
            self._batch_sizes.observe(len(batch))
            outcomes = await worker.answer([entry.request for entry in batch])
            for entry, outcome in zip(batch, outcomes, strict=True):
                if not entry.outcome.done():
                    entry.outcome.set_result(outcome)
        self._idle.append(worker)
