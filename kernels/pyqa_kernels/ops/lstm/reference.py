"""What the LSTM kernels compute."""

import torch
from torch import Tensor

from pyqa_kernels.ops.masking import zero_padding


def lstm(x: Tensor, lengths: Tensor, weights: list[Tensor]) -> Tensor:
    """`weights` is (input, recurrent, input bias, recurrent bias) for each direction."""
    x, weights = zero_padding(x, lengths), [weight.to(x.dtype) for weight in weights]
    steps, hidden = x.shape[1], weights[1].shape[1]
    # Zeros that depend on x, so that even a batch without steps has a gradient.
    output = x[..., :0].sum(2)[..., None, None].repeat(1, 1, len(weights) // 4, hidden)
    for direction in range(len(weights) // 4):
        input_weight, recurrent_weight, *biases = weights[4 * direction : 4 * direction + 4]
        state = cell = x.new_zeros(len(x), hidden)
        for step in reversed(range(steps)) if direction else range(steps):
            gates = x[:, step] @ input_weight.T + state @ recurrent_weight.T + sum(biases)
            admit, forget, candidate, expose = gates.chunk(4, dim=1)
            cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
            cell = torch.where(step < lengths[:, None], cell, 0)
            output[:, step, direction] = state = expose.sigmoid() * cell.tanh()
    return output.flatten(2)
