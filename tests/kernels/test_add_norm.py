import pytest
import torch
from accuracy import DTYPES, assert_accurate, quick, random_lengths, seeds, sequences, widths
from hypothesis import given
from hypothesis import strategies as st

from pyqa_kernels import add_norm

scale_lists = st.lists(st.sampled_from([1.0, 3.0, -0.5]), min_size=1, max_size=3)


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.sampled_from([1, 9, 300]), widths.filter(lambda width: width > 3), scale_lists)
def test_matches_float64(instruction_set, dtype, seed, steps, width, scales):
    torch.manual_seed(seed)
    lengths = random_lengths(4, steps)
    terms = [1 + sequences(lengths, steps, width) for _ in scales]

    def op(*terms, backend):
        return add_norm(terms, lengths, scales=scales, backend=backend)

    assert_accurate(op, terms, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_weight_and_bias(instruction_set, dtype):
    torch.manual_seed(0)
    lengths, affine = random_lengths(4, 9), torch.nn.LayerNorm(33)
    affine.weight.data, affine.bias.data = torch.randn(2, 33)

    def op(x, backend):
        return add_norm([x], lengths, weight=affine.weight, bias=affine.bias, backend=backend)

    with torch.no_grad():
        x = sequences(lengths, 9, 33).to(dtype)
        tolerance = 4 * max(torch.finfo(dtype).eps, 1e-6)
        expected = op(x.double(), "reference")
        torch.testing.assert_close(op(x, None).double(), expected, atol=tolerance, rtol=tolerance)
    if dtype == torch.float32:
        assert_accurate(op, [x], dtype, affine)
