"""Running a recorded network on NumPy arrays, in one native call and without PyTorch.

A recording is plain JSON, which `ops.recorder` writes:

    {"inputs": [array, ...], "steps": [[op, argument, ...], ...], "outputs": {name: array}}

An array is {"input" | "weight" | "result": name, "shape": [...]}. A size in its shape is a number,
or the name of an axis that the inputs set. An op's arguments are those in csrc/common/ops.h.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pyqa_kernels import native

Recording = dict[str, Any]

# Goes up whenever a recordable op's arguments or meaning change.
RECORDING_VERSION = 1

# The ops that a recording may hold, and where each one's results begin among its arguments.
FIRST_RESULTS = {
    "add_norm_forward": 5,
    "attention_forward": 7,
    "coattention_forward": 4,
    "coattention_softmax_forward": 3,
    "embedding_bag": 5,
    "fill": 1,
    "linear_forward": 6,
    "lstm_forward": 4,
    "point_forward": 3,
    "scale": 2,
    "span_logits": 2,
    "take_rows": 3,
    "word_matches": 6,
}
_KEEP_THEIR_INPUTS_TYPE = {"coattention_softmax_forward", "scale", "span_logits"}
_FEWEST_INT8_INPUTS = 32  # Narrower products would be mostly padding.
_WEIGHT, _GIVEN, _BUFFER = range(3)  # View::Place in csrc/plan/plan.h
_FLOAT32, _BFLOAT16, _INT64 = map(np.dtype, (np.float32, np.uint16, np.int64))


class Quantised(NamedTuple):
    """A matrix as int8 values, and a scale (`steps`) for each row."""

    integers: NDArray[np.int8]
    steps: NDArray[np.float32]  # [rows, 1]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.integers.shape

    def floats(self) -> NDArray[np.float32]:
        return self.integers * self.steps


Weight = NDArray | Quantised


class Run(Protocol):
    def finish(self) -> list[list[NDArray]]:
        """Runs the remaining work in this thread too, and returns each batch's outputs."""


class Weights:
    """A network's weights, each put once into the form that its op takes."""

    def __init__(self, named: Mapping[str, Weight], *, bfloat16: bool, int8: bool) -> None:
        self.named, self.int8 = named, int8 and native.cpu_has_int8()
        # NumPy has no bfloat16, so uint16 holds its bits.
        self.activations = _BFLOAT16 if bfloat16 and native.cpu_has_bfloat16() else _FLOAT32
        self._packed: dict[tuple[str, int], NDArray] = {}

    def for_op(self, op: str, name: str) -> Weight:
        weight = self.named[name]
        if op == "take_rows" or (op == "embedding_bag" and weight.shape[1:]):
            return weight
        if not (self.int8 and len(weight.shape) == 2):
            return _in_floats(weight)
        key = name, 4 if op == "lstm_forward" else 1
        if key not in self._packed:
            self._packed[key] = pack_int8(weight, parts=key[1])
        return self._packed[key]


class Plan:
    """The steps of a recording that its `outputs` need, bound to weights.

    Floating-point inputs are float32, or with `chained` the outputs of another plan."""

    def __init__(
        self,
        recording: Recording,
        weights: Weights,
        outputs: Sequence[str],
        chained: Sequence[str] = (),
    ) -> None:
        self.inputs: list[str] = [array["input"] for array in recording["inputs"]]
        wanted = [recording["outputs"][name] for name in outputs]
        self._plan = _Binder(weights).bind(recording, wanted, chained)

    def start(self, batches: Sequence[Sequence[NDArray]], threads: int) -> Run:
        """Starts running the batches in other threads. Each lists its arrays in the order of
        `self.inputs`."""
        return self._plan.start(batches, threads)


class _Binder:
    """Turns named arrays into the executor's numbered views, and assigns their buffers."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._arrays: list[NDArray] = []
        self._views: list[tuple[int, int, np.dtype, list[int]]] = []
        self._homes: dict[str, tuple[int, int, np.dtype]] = {}  # of the inputs and results
        self._axes: dict[str, int] = {}
        self._buffers, self._spare = 0, defaultdict[str, list[int]](list)

    def bind(self, recording: Recording, outputs: list[dict], chained: Sequence[str]) -> Any:
        inputs, activations = recording["inputs"], self._weights.activations
        steps, given = _needed(recording["steps"], outputs), [*inputs, *outputs]
        types = self._types(inputs, steps)
        conversions = []
        for number, array in enumerate(given):
            key = _key(array)
            self._homes[key] = _GIVEN, number, types[key]
            if "input" in array and types[key] == activations and array["input"] not in chained:
                self._homes[key] = _GIVEN, number, _FLOAT32
                if activations != _FLOAT32:
                    conversions.append(array)
            self._view(array)
        calls = []
        for array in conversions:
            source = self._view(array)
            self._homes[_key(array)] = _BUFFER, self._new_buffer(array), activations
            calls.append(("scale", (source, 1.0, self._view(array))))

        last_uses = {_key(x): at for at, step in enumerate(steps) for x in _arrays_in(step)}
        made: dict[str, dict] = {}
        for at, (op, *arguments) in enumerate(steps):
            for array in _arrays_in(arguments[FIRST_RESULTS[op] :]):
                if (key := _key(array)) not in self._homes:
                    self._homes[key] = _BUFFER, self._new_buffer(array), types[key]
                    made[key] = array
            calls.append((op, self._arguments(op, arguments)))
            for key in [key for key in made if last_uses[key] == at]:
                self._spare[str(made.pop(key)["shape"])].append(self._homes[key][1])
        return native.cpu_op("plan")(self._arrays, self._views, len(inputs), len(outputs), calls)

    def _types(self, inputs: list[dict], steps: list[list]) -> dict[str, np.dtype]:
        """Chooses each array's dtype. Floats use the activations' type, except that scores and what
        is computed from them stay float32."""
        activations = self._weights.activations
        kinds = {"float32": activations, "int64": _INT64, "int32": np.dtype(np.int32)}
        types = {_key(array): kinds[array["dtype"]] for array in inputs}
        for op, *arguments in steps:
            dtype = {"fill": _INT64, "point_forward": _FLOAT32}.get(op, activations)
            if op in _KEEP_THEIR_INPUTS_TYPE:
                dtype = types[_key(arguments[0])]
            for array in _arrays_in(arguments[FIRST_RESULTS[op] :]):
                if "result" not in array or _key(array) in types:
                    raise ValueError(f"{op} writes over an array")
                types[_key(array)] = dtype
        return types

    def _new_buffer(self, array: dict) -> int:
        """Returns a buffer's number, reusing the last freed one of this shape if there is one,
        since it is likely to be in the cache."""
        if spare := self._spare[str(array["shape"])]:
            return spare.pop()
        self._buffers += 1
        return self._buffers - 1

    def _arguments(self, op: str, arguments: list) -> tuple:
        def bound(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(bound, value))
            if not isinstance(value, dict):
                return value
            return self._weight_view(op, value) if "weight" in value else self._view(value)

        found = bound(arguments)
        if op == "take_rows" and "weight" in arguments[0]:
            table = self._weights.named[arguments[0]["weight"]]
            found[1] = self._constant(table.steps) if isinstance(table, Quantised) else None
        return tuple(found)

    def _view(self, array: dict) -> int:
        shape = [
            ~self._axes.setdefault(size, len(self._axes)) if isinstance(size, str) else size
            for size in array["shape"]
        ]
        self._views.append((*self._homes[_key(array)], shape))
        return len(self._views) - 1

    def _weight_view(self, op: str, array: dict) -> int:
        name, shape = array["weight"], tuple(array["shape"])
        own = self._weights.named[name].shape
        if [size for size in own if size != 1] != [size for size in shape if size != 1]:
            raise ValueError(f"{name} has shape {own}, not {shape}")
        weight = self._weights.for_op(op, name)
        weight = weight.integers if isinstance(weight, Quantised) else weight
        return self._constant(weight if weight.dtype == np.int32 else weight.reshape(shape))

    def _constant(self, array: NDArray) -> int:
        self._views.append((_WEIGHT, len(self._arrays), array.dtype, list(array.shape)))
        self._arrays.append(array)
        return len(self._views) - 1


def _key(array: dict) -> str:
    kind = "result" if "result" in array else "input" if "input" in array else "weight"
    return f"{kind} {array[kind]}"


def _arrays_in(values: list) -> Iterator[dict]:
    for value in values:
        if isinstance(value, dict):
            yield value
        elif isinstance(value, list):
            yield from _arrays_in(value)


def _needed(steps: list[list], outputs: list[dict]) -> list[list]:
    keys, kept = set(map(_key, outputs)), []
    for step in reversed(steps):
        if keys.intersection(map(_key, _arrays_in(step[1 + FIRST_RESULTS[step[0]] :]))):
            keys.update(map(_key, _arrays_in(step)))
            kept.append(step)
    return kept[::-1]


def _in_floats(weight: Weight) -> NDArray[np.float32]:
    return weight.floats() if isinstance(weight, Quantised) else np.asarray(weight, np.float32)


def pack_int8(weight: Weight, parts: int = 1) -> NDArray:
    """Packs a weight of `parts` stacked matrices into the int8 layout of csrc/common/int8.h. A
    matrix with few columns is returned as floats."""
    (rows, inputs), lanes = weight.shape, native.lanes()
    if inputs < _FEWEST_INT8_INPUTS:
        return _in_floats(weight)
    shape = parts * -(-rows // parts // lanes), -(-inputs // (4 * lanes)) * lanes + 2, lanes
    # A vector that straddles two cache lines takes twice as long to load.
    memory = np.empty(shape[0] * shape[1] * lanes + 16, np.int32)
    packed = memory[-memory.ctypes.data % 64 // 4 :][: len(memory) - 16].reshape(shape)
    matrix = weight if isinstance(weight, Quantised) else (_in_floats(weight), None)
    native.cpu_op("pack_int8")(1, *matrix, parts, native.weight_levels(), packed)
    return packed


def best_spans(
    start: NDArray[np.float32], end: NDArray[np.float32], lengths: NDArray, longest: int, count: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]:
    """The op `best_spans` on NumPy arrays, in this thread."""
    shape = len(start), count
    spans = np.empty(shape, np.int64), np.empty(shape, np.int64), np.empty(shape, np.float32)
    native.cpu_op("best_spans")(1, start, end, lengths, min(longest, start.shape[1] + 1), *spans)
    return spans
