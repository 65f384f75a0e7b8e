"""Batches concurrent requests, in separate queues so that long ones do not delay short ones."""

import asyncio
import os
import sys
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pyqa.errors import IS_UNWANTED, PyqaError
from pyqa.reader.reader import Reader
from pyqa.reader.resources import thread_count
from pyqa.server import work
from pyqa.server.metrics import Metrics
from pyqa.server.refusals import ClientLeftError, OverloadError
from pyqa.server.schemas import Request

_SHORT_COST, _SHORT_COST_OF_LARGE_MODELS, _SMALL_MODEL_PARAMETERS = 100_000, 10_000, 1_000_000
_SHORTS_PER_BATCH, _SHORTS_WAITING, _LONGS_WAITING = 3, 100, 4  # in requests of the greatest cost
_MOST_REQUESTS = 512  # that may wait
_COST_PER_BYTE = 3  # Prose costs about 1.7 for each character.
_SECONDS_OF_PATIENCE = 0.2  # After this long, start watching for the client to disconnect.
_LONG_WORK_NICENESS = 5


@dataclass(slots=True)
class _Entry:
    request: Request
    cost: int
    outcome: asyncio.Future[work.Outcome]
    is_wanted: bool = True


class Lanes:
    """Two queues, for short and for long requests. A larger model counts fewer as short."""

    def __init__(self, reader: Reader, workers: int, most_bytes: int, metrics: Metrics) -> None:
        self._most_cost = _COST_PER_BYTE * most_bytes
        slowness = max(1, reader.scorer.parameters / _SMALL_MODEL_PARAMETERS)
        self._short_cost = short = max(_SHORT_COST_OF_LARGE_MODELS, int(_SHORT_COST / slowness))
        batch, threads = _SHORTS_PER_BATCH * short, thread_count(reader.threads)
        self._short = _Lane("short", batch, _SHORTS_WAITING * short, metrics)
        self._long = _Lane("long", batch, _LONGS_WAITING * self._most_cost, metrics)
        for _ in range(min(workers, threads)):
            self._short.add_worker(reader.replace(threads=max(1, threads // workers)))
        self._long.add_worker(reader, _LONG_WORK_NICENESS)

    async def answer(self, request: Request, leaving: Callable[[], Awaitable[object]]) -> bytes:
        """Queues the request, and returns the response's JSON. `leaving` returns if the client
        disconnects, which cancels the work."""
        if (cost := work.cost_of(request)) > self._most_cost:
            raise PyqaError(
                "reading each question with each window of its text is too much for one request;"
                " send fewer documents, shorter questions or larger windows"
            )
        loop, watchers = asyncio.get_running_loop(), []
        entry = _Entry(request, cost, loop.create_future())
        lane = self._short if cost <= self._short_cost else self._long
        lane.add(entry)

        async def drop_on_leaving() -> None:
            await leaving()
            _settle([entry], [ClientLeftError()])

        # Most requests are answered before it is worth starting a task for them.
        timer = loop.call_later(
            _SECONDS_OF_PATIENCE, lambda: watchers.append(loop.create_task(drop_on_leaving()))
        )
        try:
            outcome = await entry.outcome
        finally:
            entry.is_wanted = False
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()
                lane.drop_unwanted()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def stop(self, seconds: float) -> bool:
        """Ends the workers, and says whether they did so in about that time."""
        return all([self._short.stop(seconds), self._long.stop(seconds)])


class _Lane:
    """A queue of requests and its worker threads. An idle worker starts on a request at once; those
    that arrive while all are busy are batched together."""

    def __init__(self, name: str, batch_cost: int, most_cost: int, metrics: Metrics) -> None:
        self._cost, self._batch_cost, self._most_cost = 0, batch_cost, most_cost
        self._waiting: deque[_Entry] = deque()
        self._changed, self._is_open = threading.Condition(), True
        self._workers: list[threading.Thread] = []
        self._batch_sizes = metrics.batch_requests.labels(name)
        metrics.waiting.labels(name).set_function(lambda: len(self._waiting))

    def add_worker(self, reader: Reader, niceness: int = 0) -> None:
        self._workers.append(
            threading.Thread(target=self._work, args=(reader, niceness), daemon=True)
        )
        self._workers[-1].start()

    def add(self, entry: _Entry) -> None:
        with self._changed:
            if len(self._waiting) >= _MOST_REQUESTS or self._cost + entry.cost > self._most_cost:
                raise OverloadError
            self._cost += entry.cost
            self._waiting.append(entry)
            self._changed.notify()

    def drop_unwanted(self) -> None:
        with self._changed:
            self._waiting = deque(entry for entry in self._waiting if entry.is_wanted)
            self._cost = sum(entry.cost for entry in self._waiting)

    def stop(self, seconds: float) -> bool:
        with self._changed:
            self._is_open = False
            self._changed.notify_all()
        for worker in self._workers:
            worker.join(seconds)
        return not any(worker.is_alive() for worker in self._workers)

    def _work(self, reader: Reader, niceness: int) -> None:
        if niceness and sys.platform == "linux":  # Elsewhere it would apply to every thread.
            os.nice(niceness)
        batch: list[_Entry] = []
        IS_UNWANTED.set(lambda: not any(entry.is_wanted for entry in batch))
        while batch := self._next_batch():
            self._batch_sizes.observe(len(batch))
            outcomes = work.answer(reader, [entry.request for entry in batch])
            if self._is_open:
                batch[0].outcome.get_loop().call_soon_threadsafe(_settle, batch, outcomes)
            batch, outcomes = [], []  # Do not keep users' text in memory while idle.

    def _next_batch(self) -> list[_Entry]:
        """Waits for requests and takes a batch of them. It is empty once the lane is stopped."""
        batch, cost = list[_Entry](), 0
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self._is_open)
            while self._is_open and self._waiting:
                if batch and cost + self._waiting[0].cost > self._batch_cost:
                    break  # A large request goes alone, so that it can be dropped alone.
                batch.append(entry := self._waiting.popleft())
                cost += entry.cost
            self._cost -= cost
        return batch


def _settle(entries: list[_Entry], outcomes: list[work.Outcome]) -> None:
    for entry, outcome in zip(entries, outcomes, strict=True):
        if not entry.outcome.done():
            entry.outcome.set_result(outcome)
