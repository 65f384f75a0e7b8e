import copy

import pytest
import torch
from accuracy import DTYPES, quick, random_lengths, seeds, sequences, widths
from hypothesis import given
from hypothesis import strategies as st

import pyqa_kernels as K
from pyqa_kernels import native
from pyqa_kernels.ops.int8 import reference
from pyqa_kernels.ops.masking import zero_padding

depths = st.sampled_from([32, 33, 64, 100, 200])


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.sampled_from([1, 5, 70]), depths, widths, st.booleans())
def test_linear_rounds_as_the_reference_does(
    instruction_set, dtype, seed, steps, depth, outputs, bias
):
    torch.manual_seed(seed)
    layer, lengths = K.use_int8(K.Linear(depth, outputs, bias)), random_lengths(5, steps)
    x = (sequences(lengths, steps, depth) + torch.randn(5, steps, 1)).to(dtype)
    rounded = reference.multiply(x.float(), layer.weight, native.weight_levels())
    expected = zero_padding(rounded + (layer.bias if bias else 0), lengths)
    errors = (layer(x, lengths) - expected).abs() - expected.abs() * torch.finfo(dtype).eps
    # A value halfway between two levels may round either way.
    assert errors.median() < 1e-5
    assert errors.max() < 0.02


def test_the_largest_products_do_not_saturate(instruction_set):
    layer = K.Linear(256, 2, bias=False)
    layer.weight.data[0], layer.weight.data[1] = 1, -1
    assert K.use_int8(layer)(torch.ones(1, 1, 256), [1]).flatten().tolist() == pytest.approx(
        [256, -256]
    )


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.sampled_from([1, 60]), widths, widths, st.booleans())
def test_an_lstm_stays_near_its_float_form(
    instruction_set, dtype, seed, batch, width, hidden, both
):
    torch.manual_seed(seed)
    lstm, lengths = K.LSTM(width, hidden, both), random_lengths(batch, 9)
    x = sequences(lengths, 9, width)
    result = K.use_int8(copy.deepcopy(lstm))(x.to(dtype), lengths)
    errors = (result - lstm(x, lengths)).abs()
    assert errors.mean() < 0.015
    assert errors.max() < 0.2


@pytest.mark.parametrize("layer", [K.Linear(64, 20), K.LSTM(64, 32, True)], ids=["linear", "lstm"])
def test_a_row_is_the_same_alone_and_has_no_gradient(instruction_set, layer):
    layer, x = K.use_int8(copy.deepcopy(layer)), torch.randn(50, 8, 64)
    assert torch.equal(layer(x, [8] * 50)[7:8], layer(x[7:8], [8]))
    with pytest.raises(ValueError):
        layer(x.requires_grad_(), [8] * 50).sum().backward()
