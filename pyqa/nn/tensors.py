"""Arrays as tensors."""

import torch
from numpy.typing import NDArray
from torch import Tensor


def on(device: torch.device, array: NDArray) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device, non_blocking=True)
