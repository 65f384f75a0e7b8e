"""The small form of the bundled readers: one word table for both, and an encoder in int8."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyqa_kernels.runtime import Quantised, Weight

SHARED_WORDS = Path(__file__).parents[1] / "pretrained" / "words"
TABLE, BERT = "words.table", "network.bert."

_PIECES, _STEPS = BERT + "pieces", ".steps"
_SCALE, _CLIPPED, _ROWS = (f"{_PIECES}.{part}" for part in ("scale", "clipped", "rows"))
_LEVELS = 127


def packed(given: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """Shrinks weights for bundling: drops the word table, and quantises the encoder's layers.

    The encoder's embeddings are a multiple of the word table, so only that scale is kept, with the
    few rows that were clipped to fit int8."""
    weights = dict(given)
    table = weights.pop(TABLE).astype(np.float64)
    if _PIECES in weights:
        pieces, is_clipped = weights.pop(_PIECES), (abs(table) == _LEVELS).any(1)
        scale = (pieces * table)[~is_clipped].sum() / np.square(table[~is_clipped]).sum()
        weights[_SCALE] = np.array(scale, np.float32)
        weights[_CLIPPED], weights[_ROWS] = np.flatnonzero(is_clipped), pieces[is_clipped]
    for name, array in list(weights.items()):
        if name.startswith(BERT + "layers.") and array.ndim == 2:
            weights[name], weights[name + _STEPS] = _quantised(array)
    return weights


def unpacked(given: Mapping[str, NDArray]) -> dict[str, Weight]:
    """Undoes `packed`. `given` must include the word table. Other weights stay as they are."""
    weights: dict[str, Weight] = dict(given)
    for name in [name.removesuffix(_STEPS) for name in given if name.endswith(_STEPS)]:
        weights[name] = Quantised(given[name], given[name + _STEPS])
        del weights[name + _STEPS]
    if _SCALE in given:
        integers, clipped = given[TABLE].astype(np.int8), given[_CLIPPED]
        steps = np.full((len(integers), 1), given[_SCALE], np.float32)
        integers[clipped], steps[clipped] = _quantised(given[_ROWS])
        weights[_PIECES] = Quantised(integers, steps)
        del weights[_SCALE], weights[_CLIPPED], weights[_ROWS]
    return weights


def _quantised(matrix: NDArray) -> Quantised:
    steps = abs(matrix).max(1, keepdims=True).astype(np.float32).clip(min=1e-30) / _LEVELS
    return Quantised((matrix / steps).round().astype(np.int8), steps)
