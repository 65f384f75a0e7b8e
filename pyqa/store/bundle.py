"""The small form of the bundled readers: one word table for both, and an encoder in int8."""

from pathlib import Path

import torch
from torch import Tensor

from pyqa_kernels.int8.reference import round_weight

SHARED_WORDS = Path(__file__).parents[1] / "pretrained" / "words"
TABLE, BERT = "words.table", "network.bert."

_PIECES, _STEPS = BERT + "pieces", ".steps"
_SCALE, _CLIPPED, _ROWS = (f"{_PIECES}.{part}" for part in ("scale", "clipped", "rows"))


def packed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Without the word table. An encoder's embeddings are that table to scale, but for the few
    rows that did not fit int8."""
    weights = dict(weights)
    table = weights.pop(TABLE).float()
    if _PIECES in weights:
        pieces, is_clipped = weights.pop(_PIECES), (table.abs() == 127).any(1)
        weights[_SCALE] = (pieces * table)[~is_clipped].sum() / table[~is_clipped].square().sum()
        weights[_CLIPPED], weights[_ROWS] = is_clipped.nonzero()[:, 0], pieces[is_clipped]
    for name, tensor in list(weights.items()):
        if name.startswith(BERT + "layers.") and tensor.ndim == 2:
            integers, weights[name + _STEPS] = round_weight(tensor, 127)
            weights[name] = integers.to(torch.int8)
    return weights


def unpack(weights: dict[str, Tensor]) -> None:
    """Undoes `packed`, given the table again. Other weights stay as they are."""
    for name in [name.removesuffix(_STEPS) for name in weights if name.endswith(_STEPS)]:
        weights[name] = weights[name] * weights.pop(name + _STEPS)
    if _SCALE in weights:
        weights[_PIECES] = weights[TABLE].half().mul_(weights.pop(_SCALE).item())
        weights[_PIECES][weights.pop(_CLIPPED)] = weights.pop(_ROWS)
