"""PyTorch's OpenMP runtime, which the CPU kernels share when they are called on tensors."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pyqa_kernels.native import extension

_SOFT_PAUSE = 1  # omp_pause_soft
_ENTRIES = "GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads"
# A library's symbols include those of the libraries that it needs.
_runtime = ctypes.CDLL(torch._C.__file__)
_has_openmp = all(hasattr(_runtime, name) for name in _ENTRIES)


def _address(name: str) -> int | None:
    return ctypes.cast(getattr(_runtime, name), ctypes.c_void_p).value


def share_threads() -> None:
    """Has the kernels use PyTorch's threads, and lets a forked child start its own."""
    if not _has_openmp:
        return
    extension.borrow_openmp(*map(_address, _ENTRIES))
    if hasattr(_runtime, "omp_pause_resource_all"):
        # GNU OpenMP would have the child wait for threads that only the parent has.
        os.register_at_fork(before=lambda: _runtime.omp_pause_resource_all(_SOFT_PAUSE))


@contextmanager
def brief_spinning() -> Iterator[None]:
    """Has idle OpenMP threads sleep at once, where they would spin for milliseconds.

    GNU OpenMP reads GOMP_SPINCOUNT only as it loads. But, as its manual says there, it hardly
    spins while it has more threads than processors, so this keeps extra, idle threads alive."""
    if not _has_openmp or torch.get_num_threads() == 1:
        yield
        return
    extra = max(0, _runtime.omp_get_num_procs() - torch.get_num_threads()) + 2
    has_started, may_end = threading.Event(), threading.Event()

    def keep_a_team() -> None:
        _runtime.GOMP_parallel(ctypes.c_void_p(_address("omp_get_thread_num")), None, extra, 0)
        has_started.set()
        may_end.wait()

    keeper = threading.Thread(target=keep_a_team, daemon=True)
    keeper.start()
    try:
        has_started.wait()
        yield
    finally:
        may_end.set()
        keeper.join()
