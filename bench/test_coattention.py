import pytest
import stock
from sizes import SIZES, TRAINING_BATCH, mask_of, rows

import pyqa_kernels as K


def transposed_softmax(affinity, context_mask, question_mask):
    weights = stock.coattention_softmax(affinity.mT.contiguous(), question_mask, context_mask)
    return weights[1].mT, weights[0].mT


def masks(dtype, *all_lengths):
    return [stock.additive_mask(lengths, int(lengths.max()), dtype) for lengths in all_lengths]


@pytest.mark.parametrize("size", [*SIZES, TRAINING_BATCH], ids=str)
def test_coattention(race_layer, compiled, size, dtype, device):
    n, m = size.lengths(device)
    inputs = [rows(lengths, size.width, dtype, size.width**-0.25) for lengths in (n, m)]
    arguments = *inputs, *inputs, *masks(dtype, n, m)
    functions = {
        "pyqa": lambda: K.coattention(*inputs, n, m),
        "eager": lambda: stock.coattention(*arguments),
        "eager, transposed": lambda: stock.transposed_coattention(*arguments),
        "fused attention": lambda: stock.fused_coattention(*arguments),
        **compiled(size, stock.coattention, *arguments),
        **compiled(
            size, stock.transposed_coattention, *arguments, name="torch.compile, transposed"
        ),
    }
    functions = {name: (function, inputs) for name, function in functions.items()}
    operations = 2 * 4 * int((n * m).sum()) * size.width
    race_layer("coattention", size, functions, mask_of(n)[..., None], operations)


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_coattention_softmax(race_layer, compiled, size, dtype, device):
    """The width plays no part."""
    n, m = size.lengths(device)
    affinity = rows(n, int(m.max()), dtype)
    arguments = affinity, *masks(dtype, n, m)
    functions = {
        "pyqa": lambda: K.coattention_softmax(affinity, n, m),
        "eager": lambda: stock.coattention_softmax(*arguments),
        "eager, transposed": lambda: transposed_softmax(*arguments),
        **compiled(size, stock.coattention_softmax, *arguments),
    }
    functions = {name: (function, [affinity]) for name, function in functions.items()}
    race_layer(
        "coattention_softmax", size, functions, mask_of(n)[..., None] & mask_of(m)[:, None], 0
    )
