"""Loads `pyqa serve --model fast` from this machine, and prints its throughput and memory as JSON.

python bench/load.py DATA_FOLDER [--requests N] [--connections N]

Requests are SQuAD's dev questions in a random order, so a batch rarely repeats a passage.
"""

import argparse
import asyncio
import json
import random
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import uvloop

import pyqa
from pyqa.datasets.reading import read_dataset


@contextmanager
def server():
    """Gives the port."""
    command = [sys.executable, "-m", "pyqa", "serve", "--port", "0", "--model", "fast"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Serving"), line
            yield int(line.rpartition(":")[2])
        finally:
            process.terminate()


def request(path, body=None):
    data = b"" if body is None else json.dumps(body).encode()
    head = f"{'POST' if data else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
    return f"{head}Content-Length: {len(data)}\r\n\r\n".encode() + data


async def send(port, requests):
    """On one connection, one at a time: each one's (seconds, succeeded), and the last body."""
    incoming, outgoing = await asyncio.open_connection("127.0.0.1", port)
    results, body = [], b""
    for data in requests:
        started = time.perf_counter()
        outgoing.write(data)
        head = await incoming.readuntil(b"\r\n\r\n")
        body = await incoming.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        results.append((time.perf_counter() - started, head[9:12] == b"200"))
    outgoing.close()
    return results, body


async def measure(port, requests, count, connections):
    results, megabytes, started = [], [], time.perf_counter()
    for part in np.array_split(np.arange(count), 10):
        shared = (requests[at % len(requests)] for at in part.tolist())
        for found, _ in await asyncio.gather(*(send(port, shared) for _ in range(connections))):
            results += found
        _, metrics = await send(port, [request("/metrics")])
        megabytes.append(
            round(sum(map(float, re.findall(rb"\n\w*process_resident\w+ (\S+)", metrics))) / 1e6)
        )
    seconds, succeeded = np.array(results).T
    return {
        "per_second": round(count / (time.perf_counter() - started)),
        "errors": int(count - succeeded.sum()),
        "median_and_p99_ms": np.percentile(1000 * seconds, [50, 99]).round(1).tolist(),
        "megabytes_by_tenth": megabytes,
    }


async def beside_a_huge_document(port, requests, text):
    body = {"inputs": {"question": "Who won?", "context": text}}
    huge = asyncio.create_task(send(port, [request("/", body)]))
    small, _ = await send(
        port, iter(lambda: None if huge.done() else random.choice(requests), None)
    )
    assert all(succeeded for _, succeeded in (*small, *huge.result()[0]))
    return {
        "huge_seconds": round(huge.result()[0][0][0], 1),
        "median_and_worst_ms": np.percentile([1000 * x for x, _ in small], [50, 100])
        .round(1)
        .tolist(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--requests", type=int, default=200_000)
    parser.add_argument("--connections", type=int, default=32)
    given = parser.parse_args()
    examples = read_dataset(given.data / "squad/dev-v1.1.json.gz").examples
    pairs, reader, times = [(e.question, e.context) for e in examples], pyqa.load("fast"), []
    for _ in range(3):
        started = time.perf_counter()
        reader.answer_many(pairs, always_answer=True)
        times.append(time.perf_counter() - started)
    random.seed(0)
    random.shuffle(pairs)
    requests = [request("/", {"inputs": {"question": q, "context": c}}) for q, c in pairs]
    text = " ".join(context for _, context in pairs)[:6_000_000]
    with server() as port:
        figures = {
            "in_process_per_second": round(len(pairs) / np.median(times)),
            "alone": uvloop.run(measure(port, requests, 500, 1)),
            "loaded": uvloop.run(measure(port, requests, given.requests, given.connections)),
            "beside_a_huge_document": uvloop.run(beside_a_huge_document(port, requests, text)),
        }
    print(json.dumps(figures))
