"""Where and how PyTorch runs a model: its device, precision and threads."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from pyqa.errors import PyqaError
from pyqa.reader.resources import Precision, choose_precision
from pyqa_kernels import instruction_set
from pyqa_kernels.ops.openmp import brief_spinning


class Hardware(NamedTuple):
    device: torch.device
    dtype: torch.dtype
    int8: bool  # whether frozen weights multiply in int8

    @property
    def precision(self) -> Precision:
        return Precision(self.dtype == torch.bfloat16, self.int8)

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        name = str(self.device)
        if self.device.type == "cpu":
            name += f" ({instruction_set()}, {torch.get_num_threads()} threads)"
        return f"{name} in {str(self.dtype).removeprefix('torch.')}"


def choose_hardware(device: str | None = None, precision: str | None = None) -> Hardware:
    """Chooses a device and precision: by default a GPU if there is one, and the fastest precision
    that the device has."""
    chosen = _device_named(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    is_recent = None if chosen.type == "cpu" else torch.cuda.get_device_capability(chosen) >= (8, 0)
    in_bfloat16, in_int8 = choose_precision(precision, gpu_has_bfloat16=is_recent)
    return Hardware(chosen, torch.bfloat16 if in_bfloat16 else torch.float32, in_int8)


@contextmanager
def torch_settings(threads: int | None = None) -> Iterator[None]:
    """Applies the PyTorch settings that pyqa expects, and restores the caller's afterwards."""
    with ExitStack() as stack:
        if (dtype := torch.get_default_dtype()) != torch.float32:
            stack.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        if threads not in (None, usual := torch.get_num_threads()):
            stack.callback(torch.set_num_threads, usual)
            torch.set_num_threads(threads)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.enter_context(torch.autocast("cpu", enabled=False))
        stack.enter_context(brief_spinning())
        yield


def on(device: torch.device, arrays: Any) -> Any:
    """Converts an array, or each array of a named tuple, to a tensor on the device."""
    if isinstance(arrays, np.ndarray):
        tensor = torch.from_numpy(arrays)
        return tensor if device.type == "cpu" else tensor.to(device, non_blocking=True)
    return arrays and type(arrays)(*(on(device, part) for part in arrays))


def _device_named(name: str) -> torch.device:
    gpus = torch.cuda.device_count() if name != "cpu" else 0
    known = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{number}" for number in range(gpus))]
    if str(name) not in known:
        raise PyqaError(f"device {name!r} is not available; choose from {', '.join(known)}")
    return torch.device(name)
