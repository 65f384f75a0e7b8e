"""Recording a function's calls to the CPU kernels, in the form that `runtime` runs."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pyqa_kernels.ops import binding
from pyqa_kernels.runtime import FIRST_RESULTS, Recording

Shape = Sequence[int | str]  # A name stands for a size that depends on the batch.
Inputs = Mapping[str, tuple[torch.dtype, Shape]]

# What a recorded function may do besides calling kernels. None of it reads a tensor's values.
_QUERIES = {"__get__", "__len__", "data_ptr", "promote_types"}
_QUERIES |= {"is_complex", "is_contiguous", "is_floating_point"}
_VIEWS = {"__getitem__", "contiguous", "detach", "to", "view"}
_ALLOCATIONS = {"empty", "empty_like", "new_empty"}
_FILLS = {"zeros_like": 0, "ones_like": 1}
_PRODUCTS = {"mul", "__mul__", "__rmul__"}


class CannotRecordError(Exception):
    """The function does something that no CPU kernel does."""


def record(
    function: Callable[[dict[str, Tensor]], dict[str, Tensor]],
    inputs: Inputs,
    weights: Mapping[str, Tensor],
) -> Recording:
    """Records the kernel calls that `function` makes, without running the kernels.

    It is called twice, on inputs of different sizes, to find which sizes depend on the inputs."""
    axes = list(dict.fromkeys(x for _, shape in inputs.values() for x in shape if type(x) is str))
    sizes = [dict(zip(axes, count(first), strict=False)) for first in (2, 3 + len(axes))]
    first, second = (_recorded(function, inputs, weights, size) for size in sizes)
    return _unified(first, second, {(sizes[0][axis], sizes[1][axis]): axis for axis in axes})


def _recorded(
    function: Callable[[dict[str, Tensor]], dict[str, Tensor]],
    inputs: Inputs,
    weights: Mapping[str, Tensor],
    sizes: Mapping[str, int],
) -> Recording:
    tensors = {
        name: torch.zeros(
            [sizes[x] if isinstance(x, str) else x for x in shape], dtype=dtype, device="cpu"
        )
        for name, (dtype, shape) in inputs.items()
    }
    recorder = _Recorder({"weight": weights, "input": tensors})
    token = binding.RECORDER.set(recorder.add_step)
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=False), recorder:
            outputs = function(tensors)
    finally:
        binding.RECORDER.reset(token)
    return {
        "inputs": [
            recorder.described(x) | {"dtype": str(x.dtype).removeprefix("torch.")}
            for x in tensors.values()
        ],
        "steps": recorder.steps,
        "outputs": {name: recorder.described(x) for name, x in outputs.items()},
    }


class _Recorder(TorchFunctionMode):
    """Collects kernel calls as steps. It identifies tensors by address, and keeps them alive so
    that no address is reused."""

    def __init__(self, known: Mapping[str, Mapping[str, Tensor]]) -> None:
        super().__init__()
        self.steps: list[list] = []
        self._names: dict[int, tuple[dict[str, Any], Tensor]] = {
            x.data_ptr(): ({kind: name}, x) for kind in known for name, x in known[kind].items()
        }
        self._results = count()

    def add_step(self, op: str, *arguments: Any) -> None:
        if op not in FIRST_RESULTS:
            raise CannotRecordError(f"{op} cannot be recorded")
        for result in arguments[FIRST_RESULTS[op] :]:
            if result is not None:
                self._names[result.data_ptr()] = {"result": next(self._results)}, result
        self.steps.append([op, *self.described(arguments)])

    def described(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(self.described, value))
        if not isinstance(value, Tensor):
            return value
        name, whole = self._names.get(value.data_ptr(), ({}, value))
        if not name or value.shape.numel() != whole.shape.numel() or not value.is_contiguous():
            raise CannotRecordError("a kernel takes part of a tensor, or one that nothing made")
        return name | {"shape": list(value.shape)}

    def __torch_function__(
        self, function: Callable, types: Any, arguments: Sequence = (), options: Any = None
    ) -> Any:
        name, result = function.__name__, function(*arguments, **options or {})
        if name in _FILLS and result.dtype == torch.int64:
            self.add_step("fill", _FILLS[name], result)
        elif (
            name in _PRODUCTS and type(arguments[1]) in (int, float) and result.is_floating_point()
        ):
            self.add_step("scale", arguments[0], float(arguments[1]), result)
        elif name in _VIEWS and result.data_ptr() == arguments[0].data_ptr():
            pass
        elif name not in _QUERIES | _ALLOCATIONS:
            raise CannotRecordError(f"{name} is not a CPU kernel")
        return result


def _unified(first: Any, second: Any, axes: Mapping[tuple[int, int], str], key: str = "") -> Any:
    """Merges two recordings, putting an axis's name wherever their shapes differ."""
    if first == second:
        return first
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        return {name: _unified(first[name], second[name], axes, name) for name in first}
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return [_unified(*pair, axes, key) for pair in zip(first, second, strict=True)]
    if key == "shape" and type(first) is int and (first, second) in axes:
        return axes[first, second]
    raise CannotRecordError("the steps depend on the size of the batch")
