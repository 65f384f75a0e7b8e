import copy

import pytest
import stock
from sizes import SIZES, mask_of, rows

import pyqa_kernels as K


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_linear(race_layer, compiled, size, dtype, device):
    """gelu(W [x; u; x*u; v]), as after the coattention in `fast`."""
    n, _ = size.lengths(device)
    inputs = x, u, v = [rows(n, size.width, dtype) for _ in range(3)]
    terms = [x, u, (x, u), v]
    layer = K.Linear(4 * size.width, size.width, activation="gelu").to(device)
    weights = list(copy.deepcopy(layer).to(dtype).parameters())
    peers = {
        "eager": lambda: stock.linear(terms, *weights, "gelu"),
        **compiled(size, stock.linear, terms, *weights, "gelu"),
    }
    functions = {name: (peer, inputs + weights) for name, peer in peers.items()}
    functions["pyqa"] = lambda: layer(terms, n), [*inputs, *layer.parameters()]
    operations = 2 * int(n.sum()) * layer.weight.numel()
    race_layer("Linear", size, functions, mask_of(n)[..., None], operations)
