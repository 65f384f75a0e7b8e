"""Muon for the matrices and AdamW for the rest, on one schedule."""

import math
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from pyqa.training.config import Schedule, TrainConfig
from pyqa_kernels import orthogonalise

_WARM_UP_STEPS = 50
_GRADIENT_CLIP = 2.0
_MOMENTUM, _WEIGHT_DECAY = 0.92, 0.03
_ADAM_RATE_SHARE = 0.3
_PRETRAINED_RATE_SHARE = 0.02
_TABLE_RATE_SHARE = 3.0  # A word table's values are about 12, not a fraction of 1.
_SMALLEST_MATRIX_SIDE = 8
# Each maps the fraction of the run that is done to a fraction of the peak learning rate.
_SCHEDULES: dict[Schedule, Callable[[float], float]] = {
    "linear": lambda done: min(1, (1 - done) / 0.7),
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "exponential": lambda done: 0.05**done,
    "constant": lambda done: 1,
}


class Optimiser:
    """Updates matrices with Muon and other parameters with AdamW.

    It matches `torch.optim.Muon`, which would take a fifth of a CPU epoch, but makes the parameters
    views of one vector so that each element-wise stage is a single call. `pretrained` parameters
    get AdamW at a lower rate. A word `table` gets sparse updates.
    """

    def __init__(
        self,
        model: nn.Module,
        config: TrainConfig,
        total_steps: int,
        dtype: torch.dtype,
        pretrained: Sequence[nn.Parameter] = (),
        table: Tensor | None = None,
    ) -> None:
        self.config, self.total_steps, self.dtype = config, total_steps, dtype
        self.steps = 0
        known = set(pretrained)
        new = [p for p in model.parameters() if p.requires_grad and p not in known]
        lookups = {part.weight for part in model.modules() if isinstance(part, nn.Embedding)}
        self.matrices = [p for p in new if _is_matrix(p) and p not in lookups]
        known.update(self.matrices)
        self.parameters = [*self.matrices, *(p for p in new if p not in known), *pretrained]
        self.values = values = nn.utils.parameters_to_vector(self.parameters).detach()
        nn.utils.vector_to_parameters(values, self.parameters)
        self.sizes = [matrix.numel() for matrix in self.matrices]
        self.bounds = [sum(self.sizes), sum(p.numel() for p in new)]
        self.matrix_values, *self.adam_values = values.tensor_split(self.bounds)
        self.momentum = torch.zeros_like(self.matrix_values)
        self.adam = torch.optim.AdamW(
            [{"params": [part]} for part in self.adam_values],
            betas=(0.9, 0.98),
            weight_decay=0,
            fused=True,
        )
        self.tables = [] if table is None else [table]
        self.sparse_adam = torch.optim.SparseAdam([{"params": self.tables}], betas=(0.9, 0.98))

    @torch.no_grad()
    def step(self) -> None:
        """Clips the gradients, updates the parameters, and clears the gradients."""
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        if l2 := self.config.l2:  # Adds the gradient of an L2 penalty on all but the biases.
            pairs = zip(gradients, self.parameters, strict=True)
            gradients = [part.add(p, alpha=l2) if p.ndim > 1 else part for part, p in pairs]
        gradient = torch.cat([part.flatten() for part in gradients])
        gradient *= (_GRADIENT_CLIP / gradient.dot(gradient).sqrt()).clamp(max=1)
        of_matrices, self.adam_values[0].grad, self.adam_values[1].grad = gradient.tensor_split(
            self.bounds
        )

        warm_up = (self.steps + 1) / min(_WARM_UP_STEPS, 1 + self.total_steps / 10)
        decay = _SCHEDULES[self.config.schedule](self.steps / self.total_steps)
        rate = self.config.learning_rate * min(warm_up, decay)
        self._muon_step(of_matrices, rate)
        self.adam.param_groups[0]["lr"] = rate * _ADAM_RATE_SHARE
        self.adam.param_groups[1]["lr"] = rate * _PRETRAINED_RATE_SHARE
        self.adam.step()
        if self.tables:
            self.sparse_adam.param_groups[0]["lr"] = rate * _TABLE_RATE_SHARE
            self.sparse_adam.step()
        for parameter in (*self.parameters, *self.tables):
            parameter.grad = None
        self.steps += 1

    def state(self) -> dict[str, Tensor]:
        return {"momentum": self.momentum} | {
            f"{kind}.{number}.{name}": torch.as_tensor(value)
            for kind in ("adam", "sparse_adam")
            for number, values in getattr(self, kind).state_dict()["state"].items()
            for name, value in values.items()
        }

    def restore(self, state: Mapping[str, Tensor], steps: int) -> None:
        self.steps = steps
        self.momentum.copy_(state["momentum"])
        for kind in ("adam", "sparse_adam"):
            whole = getattr(self, kind).state_dict()
            for key in (key for key in state if key.startswith(f"{kind}.")):
                _, number, name = key.split(".")
                value = state[key].clone() if state[key].is_floating_point() else int(state[key])
                whole["state"].setdefault(int(number), {})[name] = value
            getattr(self, kind).load_state_dict(whole)

    def _muon_step(self, gradient: Tensor, rate: float) -> None:
        self.momentum.lerp_(gradient, 1 - _MOMENTUM)
        ahead = gradient.lerp_(self.momentum, _MOMENTUM).split(self.sizes)
        shaped = [part.view_as(matrix) for part, matrix in zip(ahead, self.matrices, strict=True)]
        self.matrix_values *= 1 - rate * _WEIGHT_DECAY
        for matrix, update in zip(self.matrices, orthogonalise(shaped, self.dtype), strict=True):
            rows, columns = matrix.shape
            matrix.sub_(update, alpha=rate * max(1, rows / columns) ** 0.5)


def _is_matrix(parameter: Tensor) -> bool:
    return parameter.ndim == 2 and min(parameter.shape) >= _SMALLEST_MATRIX_SIDE
