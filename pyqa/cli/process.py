"""Process-wide settings that speed up training, which only a command may change."""

import ctypes
import os
import platform
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h
_SPINS = 3000  # about 50 microseconds, where GNU OpenMP's default is a hundred times that


def shorten_spinning() -> None:
    """Has PyTorch's idle threads sleep soon. It reads this setting only as it is imported."""
    if "torch" not in sys.modules and "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(_SPINS))


def keep_freed_memory() -> None:
    """Stops glibc from returning each batch's memory, only to fault it in again for the next."""
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    # Before 2.35, glibc allows an mmap threshold of at most 32 MB. The trim threshold is set only
    # if that one was, since on its own it is slower.
    if mallopt(_MMAP_THRESHOLD, 256 << 20) or mallopt(_MMAP_THRESHOLD, 32 << 20):
        mallopt(_TRIM_THRESHOLD, 512 << 20)
