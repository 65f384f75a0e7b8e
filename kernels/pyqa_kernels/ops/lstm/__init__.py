"""A one-layer LSTM over rows of different lengths."""

import torch
from torch import Tensor, nn

from pyqa_kernels.ops import arguments, int8
from pyqa_kernels.ops.lstm import cpu, gpu, reference

_PARAMETERS = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


class LSTM(nn.Module):
    """Has the parameters of a one-layer `nn.LSTM`, and loads its `state_dict`."""

    def __init__(self, input_size: int, hidden_size: int, bidirectional: bool = False) -> None:
        super().__init__()
        if input_size < 1 or hidden_size < 1:
            raise ValueError(f"sizes must be positive, not {input_size} and {hidden_size}")
        self.input_size, self.hidden_size = input_size, hidden_size
        self.bidirectional = bidirectional
        gates, bound = 4 * hidden_size, hidden_size**-0.5
        shapes = ((gates, input_size), (gates, hidden_size), (gates,), (gates,))
        self._names = []
        self._packed: list[Tensor] | None = None
        for suffix in ("", "_reverse") if bidirectional else ("",):
            for name, shape in zip(_PARAMETERS, shapes, strict=True):
                initial = torch.empty(shape).uniform_(-bound, bound)
                self.register_parameter(name + suffix, nn.Parameter(initial))
                self._names.append(name + suffix)

    def pack_int8(self) -> None:
        weights = [getattr(self, name).float() for name in self._names]
        self._packed = [int8.packed(w, parts=4) if w.ndim == 2 else w for w in weights]

    def forward(
        self, x: Tensor, lengths: arguments.Lengths, *, backend: str | None = None
    ) -> Tensor:
        """x [B, T, input_size] -> [B, T, directions * hidden_size], zero at padding."""
        arguments.check_sequences(["x"], [x])
        arguments.check_shape("x", x, *x.shape[:2], self.input_size)
        chosen = arguments.choose_backend(backend, x)
        if chosen == "native" and self._packed:
            weights = self._packed
        else:
            weights = [getattr(self, name) for name in self._names]
            if chosen == "native":
                weights = [arguments.cast(weight, torch.float32) for weight in weights]
        arguments.check_parameter(weights[0], x)
        lengths = arguments.checked_lengths("lengths", lengths, x, chosen)
        dtype = arguments.result_dtype(x)
        x = arguments.cast(x, arguments.working_dtype(dtype, chosen))
        run = cpu.lstm if chosen == "native" else reference.lstm if backend else gpu.lstm
        return arguments.cast(run(x, lengths, weights), dtype)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, bidirectional={self.bidirectional}"
