import pytest
import stock
import torch
from sizes import SIZES, mask_of, rows

import pyqa_kernels as K

POOL = 16


@pytest.mark.parametrize("size", [size for size in SIZES if size.batch <= 64], ids=str)
def test_maxout(race_layer, compiled, size, dtype, device, passes):
    n, _ = size.lengths(device)
    x, shifts = (rows(lengths, POOL * size.width, dtype) for lengths in (n, torch.ones_like(n)))
    # With no near ties, every contender's gradient goes to the same pieces.
    x.data = x.data.unflatten(2, (POOL, -1)).argsort(2).flatten(2).to(dtype)
    shifts.data *= 0.05
    # Compiled, amax's bfloat16 gradient does not match the eager one.
    to_compile = (
        stock.indexed_maxout if dtype == torch.bfloat16 and passes != "forward" else stock.maxout
    )
    functions = {
        "pyqa": lambda: K.maxout(x, n, POOL, shifts=shifts),
        "eager": lambda: stock.maxout(x, shifts, POOL),
        **compiled(size, to_compile, x, shifts, POOL),
    }
    functions = {name: (function, [x, shifts]) for name, function in functions.items()}
    race_layer("maxout", size, functions, mask_of(n)[..., None], 0)
