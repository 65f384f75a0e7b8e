import pytest
import stock
import torch
from sizes import SIZES, mask_of, rows

import pyqa_kernels as K


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_point(race_layer, compiled, size, dtype, device):
    n, _ = size.lengths(device)
    inputs = [rows(torch.full_like(n, 3), size.width, torch.float32), rows(n, size.width, dtype)]
    functions = {
        "pyqa": lambda: K.point(*inputs, n),
        "eager": lambda: stock.point(*inputs),
        **compiled(size, stock.point, *inputs),
    }
    functions = {name: (function, inputs) for name, function in functions.items()}
    race_layer("point", size, functions, mask_of(n)[:, None], 0)
