"""Int8 weights for the CPU's linear layers and LSTMs, packed once for inference."""

from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyqa_kernels.int8 import reference
from pyqa_kernels.native import cpu_has_bfloat16, instruction_set

Module = TypeVar("Module", bound=nn.Module)

_LANES = {"baseline": 4, "avx2": 8, "avx512": 16, "avx512_bf16": 16}
_FEWEST_INPUTS = 32  # Narrower products would be mostly padding.


def cpu_has_int8() -> bool:
    """Whether int8 weights make the CPU kernels faster."""
    return instruction_set() != "baseline"


def use_int8(module: Module) -> Module:
    """Freezes the module, and has its `Linear` and `LSTM` layers multiply in int8 on the CPU.

    The layers keep a packed copy of their weights, which later changes to them do not reach.
    """
    for layer in module.requires_grad_(False).modules():
        if hasattr(layer, "pack_int8"):
            layer.pack_int8()  # type: ignore[operator]
    return module


def weight_levels() -> int:
    """Without VNNI, pairs of products are added in 16 bits, which leaves 7 for a weight."""
    return 127 if cpu_has_bfloat16() else 63


def packed(weight: Tensor, parts: int = 1) -> Tensor:
    """`parts` matrices, one below another, in the layout of csrc/common/int8.h."""
    weight, lanes = weight.detach().float().contiguous(), _LANES[instruction_set()]
    outputs, inputs = len(weight) // parts, weight.shape[1]
    if inputs < _FEWEST_INPUTS:
        return weight
    padding = 0, -inputs % (4 * lanes), 0, -outputs % lanes
    weight = functional.pad(weight.view(parts, outputs, inputs), padding).flatten(0, 1)
    integers, steps = reference.round_weight(weight, weight_levels())
    grouped = integers.to(torch.int8).view(len(weight), -1, 4, lanes).mT.contiguous()
    floats = torch.cat([steps, integers.sum(1, keepdim=True)], dim=1)
    columns = torch.cat([grouped.view(torch.int32).flatten(1), floats.view(torch.int32)], dim=1)
    return columns.view(-1, lanes, columns.shape[1]).mT.contiguous()
