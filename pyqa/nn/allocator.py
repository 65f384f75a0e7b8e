"""Tuning the process's memory allocator for batches."""

import ctypes
import functools
import platform


@functools.cache
def keep_freed_memory() -> None:
    """Stops glibc from returning each batch's memory, only to fault it in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 256 << 20)
        libc.mallopt(trim_threshold, 512 << 20)
