"""Checking and preparing what the public ops are given."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from pyqa_kernels.native import cpu_has_bfloat16

Lengths = Tensor | Sequence[int]


def check_sequences(names: Iterable[str], tensors: Sequence[Tensor], shared_axes: int = 1) -> None:
    """Requires floating-point [B, T, d] tensors on one device, whose first axes are the same."""
    first = tensors[0]
    for name, tensor in zip(names, tensors, strict=False):
        if not isinstance(tensor, Tensor) or not tensor.dtype.is_floating_point:
            raise TypeError(f"{name} must be a floating-point tensor")
        if tensor.ndim != 3:
            raise ValueError(f"{name} must have three dimensions, not shape {tuple(tensor.shape)}")
        if tensor is first:
            continue
        shape, expected = tensor.shape, first.shape
        if shape != expected and shape[:shared_axes] != expected[:shared_axes]:
            raise ValueError(f"{name} has shape {tuple(shape)}, beside {tuple(expected)}")
        if tensor.device != first.device:
            raise ValueError(f"{name} is on {tensor.device}, not {first.device}")


def check_shape(name: str, tensor: Tensor, *expected: int) -> None:
    if tensor.shape != expected:
        raise ValueError(f"{name} must have shape {expected}, not {tuple(tensor.shape)}")


def checked_lengths(
    name: str, lengths: Lengths, like: Tensor, backend: str, axis: int = 1
) -> Tensor:
    """Checks lengths along `axis` of `like`, and returns them as int64 on its device.

    Lengths that are already on a GPU are not read, since that would wait for the device; the
    back ends clamp them.
    """
    if not isinstance(lengths, Tensor):
        lengths = torch.as_tensor(lengths, dtype=None if len(lengths) else torch.int64)
    if lengths.dtype != torch.int64:
        if lengths.is_floating_point() or lengths.is_complex() or lengths.dtype == torch.bool:
            raise TypeError(f"{name} must be integers, not {lengths.dtype}")
        lengths = lengths.long()
    check_shape(name, lengths, like.shape[0])
    if backend == "native" and like.is_cpu and lengths.is_cpu:
        return lengths.contiguous()  # The C++ checks the range.
    size = like.shape[axis]
    readable = lengths.is_cpu and not torch.compiler.is_compiling()
    if readable and ((lengths < 0) | (lengths > size)).any():
        raise ValueError(f"{name} must be between 0 and {size}")
    return lengths.to(like.device).contiguous()


def result_dtype(*tensors: Tensor) -> torch.dtype:
    """The dtype that an op returns: autocast's if it is on, else the one its inputs share."""
    first = tensors[0]
    device_type = "cpu" if first.is_cpu else first.device.type
    if torch.is_autocast_enabled(device_type) and first.dtype != torch.float64:
        return torch.get_autocast_dtype(device_type)
    for tensor in tensors:
        if tensor.dtype != first.dtype:
            raise TypeError(f"the inputs mix {first.dtype} and {tensor.dtype}")
    return first.dtype


def choose_backend(asked: str | None, like: Tensor, *, has_triton: bool = False) -> str:
    """The back end that was asked for, if it can run, or else the fastest one for `like`."""
    if asked is None:
        if like.dtype == torch.float64:
            return "reference"
        return "native" if like.is_cpu else "triton" if like.is_cuda and has_triton else "reference"
    known = ("reference", "native", "triton") if has_triton else ("reference", "native")
    if asked not in known:
        raise ValueError(f"backend must be one of {known}, not {asked!r}")
    if asked == "native" and not like.is_cpu:
        raise ValueError(f"the native back end of this op runs on the CPU, not on {like.device}")
    if asked != "reference" and like.dtype == torch.float64:
        raise TypeError(f"the {asked} back end takes float32, float16 or bfloat16, not float64")
    return asked


def working_dtype(dtype: torch.dtype, backend: str) -> torch.dtype:
    """The dtype that a back end computes `dtype` results in."""
    if backend != "native" or (dtype == torch.bfloat16 and cpu_has_bfloat16()):
        return dtype
    return torch.float32


def cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """The tensor in that dtype, and contiguous."""
    return (tensor if tensor.dtype == dtype else tensor.to(dtype)).contiguous()


def needs_gradient(*values: Any) -> bool:
    return torch.is_grad_enabled() and any(
        value is not None and value.requires_grad for value in values
    )


def runs_without_gradient(asked: str | None, x: Tensor) -> bool:
    """Whether to use a CPU kernel that has no backward pass, rather than its reference."""
    is_narrow = x.dtype == torch.bfloat16 and not cpu_has_bfloat16()
    return choose_backend(asked, x) == "native" and not (is_narrow or needs_gradient(x))


def check_parameter(parameter: Tensor, x: Tensor) -> None:
    if parameter.device != x.device:
        raise ValueError(f"the input is on {x.device}, but the weights are on {parameter.device}")
