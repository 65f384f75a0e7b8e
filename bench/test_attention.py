import pytest
import stock
from sizes import SIZES, mask_of, rows

import pyqa_kernels as K


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_attention(race_layer, compiled, size, dtype, device):
    """A passage attending to itself."""
    n, _ = size.lengths(device)
    inputs = [rows(n, size.width, dtype) for _ in range(3)]
    arguments = *inputs, stock.additive_mask(n, int(n.max()), dtype), size.width**-0.5
    functions = {
        "pyqa": lambda: K.attention(*inputs, n, n),
        "eager": lambda: stock.attention(*arguments),
        "fused attention": lambda: stock.fused_attention(*arguments),
        **compiled(size, stock.attention, *arguments),
    }
    functions = {name: (function, inputs) for name, function in functions.items()}
    operations = 2 * 2 * int((n * n).sum()) * size.width
    race_layer("attention", size, functions, mask_of(n)[..., None], operations)
