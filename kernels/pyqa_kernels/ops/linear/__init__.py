"""A linear layer that joins its inputs, multiplies pairs of them, and applies an activation."""

from typing import Literal

import torch
from torch import Tensor, nn

from pyqa_kernels.ops import arguments, int8
from pyqa_kernels.ops.linear import cpu, reference

Term = Tensor | tuple[Tensor, Tensor]
_Pairs = list[tuple[int, int]]


class Linear(nn.Linear):
    """activation(W [term; term; ...] + b) at real positions, and zero at padding.

    A term is a [B, T, d] tensor, or a pair that stands for its product: `[x, u, (x, u)]` gives
    W [x; u; x*u]. "gelu" is the tanh form.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        activation: Literal["none", "relu", "gelu", "tanh"] = "none",
    ) -> None:
        super().__init__(in_features, out_features, bias)
        if activation not in reference.ACTIVATIONS:
            raise ValueError(f"activation must be one of {tuple(reference.ACTIVATIONS)}")
        self.activation = activation
        self._packed: Tensor | None = None

    def pack_int8(self) -> None:
        self._packed = int8.packed(self.weight)

    def forward(  # type: ignore[override]
        self, terms: Tensor | list[Term], lengths: arguments.Lengths, *, backend: str | None = None
    ) -> Tensor:
        inputs, pairs = ([terms], [(0, -1)]) if isinstance(terms, Tensor) else _numbered(terms)
        first, weight = inputs[0], self.weight
        arguments.check_sequences(["a term"] * len(inputs), inputs, shared_axes=2)
        arguments.check_parameter(weight, first)
        widths = [x.shape[2] for x in inputs]
        if any(factor >= 0 and widths[factor] != widths[index] for index, factor in pairs):
            raise ValueError("the two tensors of a product must have one width")
        if (width := sum(widths[index] for index, _ in pairs)) != self.in_features:
            raise ValueError(f"the terms are {width} wide in all, not {self.in_features}")
        backend = arguments.choose_backend(backend, first)
        dtype = arguments.result_dtype(*inputs)
        working = arguments.working_dtype(dtype, backend)
        inputs = [arguments.cast(x, working) for x in inputs]
        lengths = arguments.checked_lengths("lengths", lengths, first, backend)
        if backend == "native":
            weight = arguments.cast(weight, torch.float32) if self._packed is None else self._packed
            output = cpu.linear(
                inputs, pairs, lengths, weight, self.bias, self.activation, self.out_features
            )
        else:
            output = reference.linear(inputs, pairs, lengths, weight, self.bias, self.activation)
        return arguments.cast(output, dtype)


def _numbered(terms: list[Term]) -> tuple[list[Tensor], _Pairs]:
    """Returns the distinct tensors, and each term as a pair of indices into them. The second index
    is -1 unless the term is a product."""
    inputs: list[Tensor] = []

    def number(tensor: Tensor) -> int:
        for index, known in enumerate(inputs):
            if known is tensor:
                return index
        inputs.append(tensor)
        return len(inputs) - 1

    if not isinstance(terms, list) or not terms:
        raise ValueError("terms must be a tensor, or a list of at least one term")
    if any(isinstance(term, tuple) and len(term) != 2 for term in terms):
        raise ValueError("a product must be a pair of tensors")
    pairs = [
        (number(term[0]), number(term[1])) if isinstance(term, tuple) else (number(term), -1)
        for term in terms
    ]
    return inputs, pairs
