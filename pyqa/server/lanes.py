"""Answering concurrent requests together, with long work kept out of the way of short."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

import torch

from pyqa.inference.ranking import Ranking
from pyqa.inference.reader import Reader
from pyqa.inference.scorer import Limits, Scorer
from pyqa.server.metrics import Metrics

_SHORT_CHARACTERS, _BATCH_CHARACTERS = 20_000, 200_000
_MOST_SHORT_JOBS, _MOST_LONG_JOBS = 512, 16


class OverloadError(Exception):
    """A lane is full."""


class Job(NamedTuple):
    pairs: Sequence[tuple[str, str | Sequence[str]]]
    finish: Callable[[list[Ranking]], Any]  # makes the response, away from the event loop
    limits: Limits = Limits()

    @property
    def characters(self) -> int:
        """Each window has a cost of its own, however short it is."""
        texts = (t for q, c in self.pairs for t in (q, *([c] if isinstance(c, str) else c)))
        return sum(len(text) + 50 for text in texts)


class Lanes:
    def __init__(self, scorer: Scorer, metrics: Metrics) -> None:
        # One core is left for the event loop, since OpenMP's threads spin while they wait.
        threads = max(1, torch.get_num_threads() - 1)
        self._short = _Lane("short", _MOST_SHORT_JOBS, scorer, threads, metrics)
        self._long = _Lane("long", _MOST_LONG_JOBS, scorer, max(1, threads // 2), metrics)

    async def run(self, job: Job) -> Any:
        characters = job.characters
        lane = self._short if characters <= _SHORT_CHARACTERS else self._long
        return await lane.add(_Waiting(job, characters, asyncio.get_running_loop().create_future()))


class _Waiting(NamedTuple):
    job: Job
    characters: int
    future: asyncio.Future[Any]


class _Lane:
    """One thread. It starts a job at once, and takes all that come meanwhile as its next batch."""

    def __init__(
        self, name: str, most: int, scorer: Scorer, threads: int, metrics: Metrics
    ) -> None:
        self._most, self._scorer = most, scorer
        self._thread = ThreadPoolExecutor(1, name, _use_threads, (threads,))
        self._waiting: list[_Waiting] = []
        self._worker: asyncio.Task[None] | None = None
        self._batch_sizes = metrics.batch_requests.labels(name)
        metrics.waiting.labels(name).set_function(lambda: len(self._waiting))

    def add(self, entry: _Waiting) -> asyncio.Future[Any]:
        if len(self._waiting) >= self._most:
            raise OverloadError
        self._waiting.append(entry)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return entry.future

    async def _work(self) -> None:
        while self._waiting:
            batch, size = [], 0
            while self._waiting and size < _BATCH_CHARACTERS:
                batch.append(self._waiting.pop(0))
                size += batch[-1].characters
            self._batch_sizes.observe(len(batch))
            jobs = [entry.job for entry in batch]
            results = await asyncio.wrap_future(self._thread.submit(self._answer, jobs))
            for (*_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    (future.set_exception if isinstance(result, Exception) else future.set_result)(
                        result
                    )

    def _answer(self, jobs: list[Job]) -> list[Any]:
        """Each job's response or error. One bad job does not spoil the others."""
        results: list[Any] = [None] * len(jobs)
        groups = defaultdict(list)
        for number, job in enumerate(jobs):
            groups[job.limits].append(number)
        try:
            for limits, numbers in groups.items():
                found = Reader(self._scorer, limits).rank(
                    p for at in numbers for p in jobs[at].pairs
                )
                for at in numbers:
                    results[at] = jobs[at].finish(list(islice(found, len(jobs[at].pairs))))
        except Exception as error:
            return [error] if len(jobs) == 1 else [self._answer([job])[0] for job in jobs]
        return results


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # A thread's first call resets its count to the last that any set.
    torch.set_num_threads(count)
