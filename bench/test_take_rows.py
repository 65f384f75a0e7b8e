import pytest
import torch
from sizes import SIZES
from torch.nn.functional import embedding

import pyqa_kernels as K


@pytest.mark.parametrize("passes", ["forward+backward"])  # The forward pass is PyTorch's own.
@pytest.mark.parametrize("size", [size for size in SIZES if size.words], ids=str)
def test_take_rows(race_layer, size, dtype, device, passes):
    """Each row of the table is taken about four times."""
    count = size.batch * size.words // 4
    table = torch.randn(count, size.width, device=device).to(dtype).requires_grad_()
    numbers = torch.randint(count, (size.batch, size.words), device=device)
    flat = numbers.flatten()
    functions = {
        "pyqa": lambda: K.take_rows(table, numbers),
        "embedding": lambda: embedding(numbers, table),
        "index_select": lambda: table.index_select(0, flat).view(*numbers.shape, -1),
    }
    functions = {name: (function, [table]) for name, function in functions.items()}
    race_layer("take_rows", size, functions, numbers[..., None] >= 0, 0)
