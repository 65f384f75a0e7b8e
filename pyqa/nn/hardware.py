"""Choosing the device and the precision that a model runs with."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import torch

from pyqa.errors import PyqaError
from pyqa.nn.allocator import keep_freed_memory
from pyqa_kernels import cpu_has_bfloat16, cpu_has_int8, instruction_set

PRECISIONS = ("int8", "bfloat16", "float32")


class Hardware(NamedTuple):
    device: torch.device
    dtype: torch.dtype
    int8: bool  # whether frozen weights multiply in int8

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        name = str(self.device)
        if self.device.type == "cpu":
            name += f" ({instruction_set()}, {torch.get_num_threads()} threads)"
        return f"{name} in {str(self.dtype).removeprefix('torch.')}"


def choose_hardware(device: str | None = None, precision: str | None = None) -> Hardware:
    """By default a GPU if there is one, and the fastest precision that the device has."""
    if precision not in (None, *PRECISIONS):
        raise PyqaError(f"there is no precision {precision!r}; choose from {', '.join(PRECISIONS)}")
    chosen = _device_named(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if chosen.type == "cpu":
        keep_freed_memory()
        has_bfloat16 = cpu_has_bfloat16()
    else:
        has_bfloat16 = torch.cuda.get_device_capability(chosen) >= (8, 0)
    fastest = precision in (None, "int8")
    in_bfloat16 = has_bfloat16 if fastest else precision == "bfloat16"
    in_int8 = fastest and chosen.type == "cpu" and cpu_has_int8()
    return Hardware(chosen, torch.bfloat16 if in_bfloat16 else torch.float32, in_int8)


def _device_named(name: str) -> torch.device:
    gpus = torch.cuda.device_count() if name != "cpu" else 0
    known = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{number}" for number in range(gpus))]
    if str(name) not in known:
        raise PyqaError(f"device {name!r} is not available; choose from {', '.join(known)}")
    return torch.device(name)
