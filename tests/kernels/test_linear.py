import pytest
import torch
from accuracy import DTYPES, assert_accurate, quick, random_lengths, seeds, sequences, widths
from hypothesis import given
from hypothesis import strategies as st

from pyqa_kernels import Linear

activations = st.sampled_from(["none", "gelu", "tanh"])


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.sampled_from([1, 5, 70]), widths, widths, widths, activations, st.booleans())
def test_matches_float64(instruction_set, dtype, seed, steps, width, other, outputs, kind, bias):
    torch.manual_seed(seed)
    lengths = random_lengths(5, steps)
    layer = Linear(3 * width + other, outputs, bias, kind)
    inputs = [sequences(lengths, steps, size) for size in (width, width, other)]

    def op(x, y, z, backend):
        return layer([x, z, (x, y), (y, y)], lengths, backend=backend)

    assert_accurate(op, inputs, dtype, layer)


def test_relu_matches_float64(instruction_set):
    # Only float32: rounding to bfloat16 can move a value across the kink.
    torch.manual_seed(0)
    layer, lengths = Linear(19, 21, activation="relu"), random_lengths(3, 8)
    x = sequences(lengths, 8, 19)
    assert_accurate(lambda x, backend: layer(x, lengths, backend=backend), [x], x.dtype, layer)


def test_weights_get_gradients_when_the_input_needs_none():
    layer = Linear(2, 1)
    layer(torch.tensor([[[1.0, 2.0], [3.0, 4.0], [9.0, 9.0]]]), [2]).sum().backward()
    assert (layer.weight.grad.tolist(), layer.bias.grad.tolist()) == ([[4, 6]], [2])
