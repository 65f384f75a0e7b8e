"""Measuring time, memory, and the limits of this machine."""

import contextlib
import ctypes
import functools
import re
import statistics
import time
from pathlib import Path

import torch

ROUNDS = 5
SECONDS_PER_ROUND = 0.02

AVX2_ONLY = {
    "PYQA_CPU_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def seconds_per_call(function, calls, device):
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    started = time.perf_counter()
    for _ in range(calls):
        function()
    wait()
    return (time.perf_counter() - started) / calls


def time_in_turns(functions, device):
    """Each function's median time. They take turns, so that noise falls on all alike.

    One that starts over three times slower than the best peer gets a single round.
    """
    times = {name: [seconds_per_call(run, 1, device)] for name, run in functions.items()}
    best_peer = min(samples[0] for name, samples in times.items() if name != "pyqa")
    for turn in range(ROUNDS):
        for name, samples in times.items():
            if turn == 0 or name == "pyqa" or min(samples) < 3 * best_peer:
                calls = 1 + int(SECONDS_PER_ROUND / min(samples))
                samples.append(seconds_per_call(functions[name], calls, device))
    return {name: statistics.median(samples[1:]) for name, samples in times.items()}


def peak_megabytes(function, device):
    """How far one call raises the memory in use. On a CPU this needs Linux and glibc."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        before = _high_water_megabytes()
        function()
        return _high_water_megabytes() - before
    return float("nan")


def _high_water_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def _best_time(function, device):
    return min(seconds_per_call(function, 1, device) for _ in range(8))


@functools.cache
def operations_per_second(device, dtype):
    """The rate of a large matrix product, by the fastest stock route."""
    size = 8192 if device == "cuda" else 2048
    x = torch.randn(size, size, device=device).to(dtype)
    routes = [lambda: x @ x]
    if device == "cpu" and torch.backends.mkldnn.is_available():
        blocked = x.to_mkldnn()
        routes.append(lambda: torch.nn.functional.linear(blocked, blocked))
    return 2 * size**3 / min(_best_time(route, device) for route in routes)


@functools.cache
def bytes_per_second(device):
    """The rate of a copy far larger than the caches, counting what is read and what is written."""
    source = torch.ones(1 << 27, device=device)
    target = torch.zeros_like(source)
    return 2 * source.nbytes / _best_time(lambda: target.copy_(source), device)
