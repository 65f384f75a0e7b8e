"""PyTorch's OpenMP runtime, which the CPU kernels share when they are called on tensors."""

import ctypes
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pyqa_kernels.native import extension

_SECONDS_KEPT = 0.5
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
    is_chosen = "GOMP_SPINCOUNT" in os.environ or "OMP_WAIT_POLICY" in os.environ
    if is_chosen or not _has_openmp or torch.get_num_threads() == 1:
        yield
        return
    team = _idle_team
    team.add_users(1)
    try:
        yield
    finally:
        team.add_users(-1)


class _IdleTeam:
    """Sleeping OpenMP threads, which last until they have had no user for a moment."""

    def __init__(self) -> None:
        self._users, self._is_kept, self._lock = 0, False, threading.Lock()
        self._last_use = 0.0

    def add_users(self, count: int) -> None:
        with self._lock:
            self._users += count
            if self._users and not self._is_kept:
                size = max(0, _runtime.omp_get_num_procs() - torch.get_num_threads()) + 2
                threading.Thread(target=self._keep, args=[size], daemon=True).start()
                self._is_kept = True
            self._last_use = time.monotonic()

    def _keep(self, size: int) -> None:
        """A team lasts as long as the thread that started it."""
        _runtime.GOMP_parallel(ctypes.c_void_p(_address("omp_get_thread_num")), None, size, 0)
        while True:
            time.sleep(_SECONDS_KEPT)
            with self._lock:
                if not self._users and time.monotonic() - self._last_use > _SECONDS_KEPT:
                    self._is_kept = False
                    return


def _forget_the_idle_team() -> None:
    global _idle_team
    _idle_team = _IdleTeam()


_idle_team = _IdleTeam()
os.register_at_fork(after_in_child=_forget_the_idle_team)
