"""What the span search needs from PyTorch, NumPy and CuPy."""

import sys
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

Spans = tuple[Any, Any, Any]


class Library(Protocol):
    def capsule(self, array: Any, /) -> Any:
        """The array's memory, as a DLPack capsule."""

    def outputs(self, logits: Any, top_k: int) -> Spans:
        """Uninitialised starts, ends and scores, each [B, top_k], on the logits' device."""

    def device_type(self, array: Any) -> str:
        """The type of the array's device, as PyTorch names it."""

    def stream(self, array: Any) -> int:
        """The address of the caller's stream on the array's CUDA device."""

    def to_tensor(self, array: Any) -> Tensor:
        """The array's values. Those of other libraries are copied to the host."""

    def from_tensor(self, tensor: Tensor, like: Any) -> Any:
        """The tensor's values in this library, on the device of `like`."""


class Torch:
    capsule = staticmethod(to_dlpack)

    def outputs(self, logits: Tensor, top_k: int) -> tuple[Tensor, Tensor, Tensor]:
        dtype = torch.float64 if logits.dtype is torch.float64 else torch.float32
        starts = logits.new_empty(logits.shape[0], top_k, dtype=torch.int64)
        return starts, torch.empty_like(starts), torch.empty_like(starts, dtype=dtype)

    def device_type(self, array: Tensor) -> str:
        return "cpu" if array.is_cpu else "cuda" if array.is_cuda else array.device.type

    def stream(self, array: Tensor) -> int:
        # What Triton's launcher calls. torch.cuda.current_stream builds an object each time.
        return torch._C._cuda_getCurrentRawStream(array.get_device())

    def to_tensor(self, array: Tensor) -> Tensor:
        return array.detach()

    def from_tensor(self, tensor: Tensor, like: Tensor) -> Tensor:
        return tensor.to(like.device, non_blocking=like.is_cuda)


class NumPy:
    def capsule(self, array: np.ndarray) -> Any:
        if not array.flags.writeable:
            # DLPack refuses read-only memory, so export an alias. Nothing writes to an input.
            interface = array.__array_interface__
            interface["data"] = (interface["data"][0], False)
            array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
        try:
            return array.__dlpack__()
        except BufferError as error:
            raise ValueError(f"cannot read this array of {array.dtype}: {error}") from None

    def outputs(self, logits: np.ndarray, top_k: int) -> Spans:
        return _empty_outputs(np, logits, top_k)

    def device_type(self, array: np.ndarray) -> str:
        return "cpu"

    def stream(self, array: np.ndarray) -> int:
        raise TypeError("NumPy arrays have no CUDA stream")

    def to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.copy())  # Tensors allow no read-only or reversed arrays.

    def from_tensor(self, tensor: Tensor, like: np.ndarray) -> np.ndarray:
        return tensor.numpy()


class CuPy:
    @property
    def cupy(self) -> Any:
        return sys.modules.get("cupy")  # Whoever has a CuPy array has imported it.

    def capsule(self, array: Any) -> Any:
        return array.__dlpack__(stream=-1)  # The kernel runs on CuPy's stream, so nothing waits.

    def outputs(self, logits: Any, top_k: int) -> Spans:
        with logits.device:
            return _empty_outputs(self.cupy, logits, top_k)

    def device_type(self, array: Any) -> str:
        return "cuda"

    def stream(self, array: Any) -> int:
        with array.device:
            return self.cupy.cuda.get_current_stream().ptr

    def to_tensor(self, array: Any) -> Tensor:
        with array.device:
            return torch.from_numpy(array.get())

    def from_tensor(self, tensor: Tensor, like: Any) -> Any:
        with like.device:
            return self.cupy.array(tensor.numpy())


TORCH, NUMPY, CUPY = Torch(), NumPy(), CuPy()


def library_of(array: Any, name: str) -> Library:
    if isinstance(array, Tensor):
        return TORCH
    if isinstance(array, np.ndarray):
        return NUMPY
    if CUPY.cupy and isinstance(array, CUPY.cupy.ndarray):
        return CUPY
    raise TypeError(f"{name} must be a PyTorch, NumPy or CuPy array, got {type(array).__name__}")


def _empty_outputs(module: Any, logits: Any, top_k: int) -> Spans:
    shape = (len(logits), top_k)
    dtype = np.float64 if logits.itemsize == 8 else np.float32
    return module.empty(shape, np.int64), module.empty(shape, np.int64), module.empty(shape, dtype)
