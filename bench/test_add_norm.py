import pytest
import stock
from sizes import SIZES, mask_of, rows

import pyqa_kernels as K


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_add_norm(race_layer, compiled, size, dtype, device):
    n, _ = size.lengths(device)
    terms, scales = [rows(n, size.width, dtype) for _ in range(2)], (1, 3)
    functions = {
        "pyqa": lambda: K.add_norm(terms, n, scales=scales),
        "eager": lambda: stock.add_norm(terms, scales),
        **compiled(size, stock.add_norm, terms, scales),
    }
    functions = {name: (function, terms) for name, function in functions.items()}
    race_layer("add_norm", size, functions, mask_of(n)[..., None], 0)
