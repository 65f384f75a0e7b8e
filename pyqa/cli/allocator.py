"""Tuning glibc's allocator for training, in a process that pyqa's command owns."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """Stops glibc from returning each batch's memory, only to fault it in again for the next."""
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    # Before 2.35, glibc allows an mmap threshold of at most 32 MB. The trim threshold is set only
    # if that one was, since on its own it is slower.
    if mallopt(_MMAP_THRESHOLD, 256 << 20) or mallopt(_MMAP_THRESHOLD, 32 << 20):
        mallopt(_TRIM_THRESHOLD, 512 << 20)
