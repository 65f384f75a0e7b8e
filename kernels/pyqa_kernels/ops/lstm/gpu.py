"""The LSTM on PyTorch's own kernel, which is cuDNN on a CUDA device.

Packed input would need the lengths on the host and rules out cuDNN's persistent kernels, so the
input stays padded. That is right for a forward pass over time, where padding comes last; the other
direction is a forward pass over each row reversed within its length.
"""

import torch
from torch import Tensor

from pyqa_kernels.ops.lstm import reference
from pyqa_kernels.ops.masking import zero_padding


def lstm(x: Tensor, lengths: Tensor, weights: list[Tensor]) -> Tensor:
    batch, steps, _ = x.shape
    if batch == 0 or steps == 0:
        return reference.lstm(x, lengths, weights)
    if x.is_cuda and x.dtype == torch.bfloat16 and not _cudnn_takes_bfloat16(x.device):
        x = x.float()  # PyTorch would otherwise leave cuDNN for a loop over the steps.
    x = zero_padding(x, lengths)
    output = _forward_in_time(x, weights[:4])
    if len(weights) > 4:
        # Reverses the real steps and the padding separately, so applying it twice undoes it.
        last = lengths.clamp(0, steps)[:, None] - 1
        mirror = ((last - torch.arange(steps, device=x.device)) % steps)[..., None]
        backward = _forward_in_time(x.take_along_dim(mirror, 1), weights[4:])
        output = torch.cat([output, backward.take_along_dim(mirror, 1)], dim=2)
    return zero_padding(output, lengths)


def _cudnn_takes_bfloat16(device: torch.device) -> bool:
    version = torch.backends.cudnn.version() or 0
    return version >= 91300 and torch.cuda.get_device_capability(device) >= (8, 0)


def _forward_in_time(x: Tensor, weights: list[Tensor]) -> Tensor:
    # cuDNN uses weights in place only when they are views of one buffer, in this order.
    buffer = torch.cat([weight.flatten() for weight in weights]).to(x.dtype)
    parts = buffer.split([weight.numel() for weight in weights])
    views = [part.view_as(weight) for part, weight in zip(parts, weights, strict=True)]
    zeros = x.new_zeros(1, len(x), weights[1].shape[1])
    with torch.autocast(x.device.type, enabled=False):
        output, _, _ = torch.lstm(
            x,
            (zeros, zeros),
            views,
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=torch.is_grad_enabled(),
            bidirectional=False,
            batch_first=True,
        )
    return output
