"""Int8 weights for the CPU's linear layers and LSTMs, packed once for inference."""

from typing import TypeVar

import torch
from torch import Tensor, nn

from pyqa_kernels import runtime

Module = TypeVar("Module", bound=nn.Module)


def use_int8(module: Module) -> Module:
    """Freezes the module, and has its `Linear` and `LSTM` layers multiply in int8 on the CPU.

    The layers keep a packed copy of their weights, which later changes to them do not reach.
    """
    for layer in module.requires_grad_(False).modules():
        if hasattr(layer, "pack_int8"):
            layer.pack_int8()  # type: ignore[operator]
    return module


def packed(weight: Tensor, parts: int = 1) -> Tensor:
    """Packs a weight of `parts` stacked matrices into the int8 layout of csrc/common/int8.h."""
    return torch.from_numpy(runtime.pack_int8(weight.detach().float().contiguous().numpy(), parts))
