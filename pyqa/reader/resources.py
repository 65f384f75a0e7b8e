"""How many threads, and which precision, answering and training use on the CPU."""

import math
import os
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from pyqa.errors import PyqaError
from pyqa_kernels import cpu_has_bfloat16, cpu_has_int8

PRECISIONS = ("int8", "bfloat16", "float32")
MOST_THREADS = 1024


class Precision(NamedTuple):
    bfloat16: bool  # whether activations are in bfloat16
    int8: bool  # whether frozen weights multiply in int8


def choose_precision(name: str | None, gpu_has_bfloat16: bool | None = None) -> Precision:
    """Resolves a precision's name. The default is the fastest that the CPU has, or that the GPU has
    if `gpu_has_bfloat16` is given."""
    if name not in (None, *PRECISIONS):
        raise PyqaError(f"there is no precision {name!r}; choose from {', '.join(PRECISIONS)}")
    if name in ("bfloat16", "float32"):
        return Precision(name == "bfloat16", int8=False)
    if gpu_has_bfloat16 is not None:
        return Precision(gpu_has_bfloat16, int8=False)
    return Precision(cpu_has_bfloat16(), cpu_has_int8())


def thread_count(wanted: int | None = None) -> int:
    """`wanted`, or by default one for each processor that this process may use: by its affinity
    mask and its container's quota, and at most OMP_NUM_THREADS."""
    if wanted is not None:
        if not isinstance(wanted, Integral) or not 1 <= wanted <= MOST_THREADS:
            raise PyqaError(
                f"threads must be a whole number from 1 to {MOST_THREADS}, not {wanted!r}"
            )
        return int(wanted)
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(min(count, cpu_quota(), (limit.isdecimal() and int(limit)) or count))


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """How many processors this process's cgroup quota allows, rounded up; inf with no quota."""
    quotas, mount = [math.inf], root / "sys/fs/cgroup"
    for line in _words_in(root / "proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        # A container sees its own group at the top, whatever its name outside.
        own = Path(group.lstrip("/"))
        for folder in own, *own.parents:
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = [x for name in names for x in _words_in(mount / controllers / folder / name)]
            if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
                quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas)


def _words_in(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").split()
    except OSError:
        return []
