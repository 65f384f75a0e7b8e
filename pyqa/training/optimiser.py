"""Muon for the matrices and AdamW for the rest, on one schedule."""

import torch
from torch import nn

_WARM_UP_STEPS = 50
_DECAY_SHARE = 0.7
_ADAM_RATE_SHARE = 0.3
_GRADIENT_CLIP = 2.0


class Optimiser:
    def __init__(self, network: nn.Module, rate: float, total_steps: int) -> None:
        self.parameters = list(network.parameters())
        matrices = [p for p in self.parameters if p.ndim == 2 and min(p.shape) >= 8]
        others = [p for p in self.parameters if not any(p is matrix for matrix in matrices)]
        self.optimisers = [
            (torch.optim.Muon(matrices, rate, weight_decay=0.03, momentum=0.92), rate),
            (
                torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True),
                rate * _ADAM_RATE_SHARE,
            ),
        ]
        self.total_steps, self.steps = total_steps, 0

    def step(self) -> None:
        warm_up = (self.steps + 1) / min(_WARM_UP_STEPS, 1 + self.total_steps / 10)
        decay = (1 - self.steps / self.total_steps) / _DECAY_SHARE
        nn.utils.clip_grad_norm_(self.parameters, _GRADIENT_CLIP, foreach=True)
        for optimiser, rate in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(warm_up, 1, decay)
            optimiser.step()
            optimiser.zero_grad()
        self.steps += 1
