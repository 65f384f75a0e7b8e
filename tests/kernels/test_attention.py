import pytest
import torch
from accuracy import DTYPES, assert_accurate, quick, random_lengths, seeds, sequences, widths
from hypothesis import given
from hypothesis import strategies as st

from pyqa_kernels import attention
from pyqa_kernels.ops.attention import gpu, reference

sizes = st.sampled_from([1, 2, 15, 50, 131])


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.integers(1, 4), sizes, sizes, widths, widths, st.sampled_from([1, 1, 3]))
def test_matches_float64(instruction_set, dtype, seed, batch, n, m, key_width, width, heads):
    torch.manual_seed(seed)
    lengths = random_lengths(batch, n), random_lengths(batch, m)
    inputs = [
        sequences(lengths[0], n, heads * key_width),
        sequences(lengths[1], m, heads * key_width),
        sequences(lengths[1], m, heads * width),
    ]
    assert_accurate(
        lambda *x, backend: attention(*x, *lengths, heads=heads, backend=backend), inputs, dtype
    )


@pytest.mark.parametrize("backend", [None, "reference"])
def test_averages_the_real_values_and_gives_zeros_without_keys(backend, device):
    values = torch.tensor([[[2.0], [4.0], [100.0]]] * 2, device=device)
    zeros = torch.zeros_like(values)
    output = attention(zeros, zeros, values, [2, 3], [2, 0], backend=backend)
    assert output.flatten().tolist() == pytest.approx([3, 3, 0, 0, 0, 0])


def test_the_fused_torch_form_matches_float64(device):
    torch.manual_seed(0)
    n, m = torch.tensor([5, 0, 3, 9]), torch.tensor([0, 4, 7, 2])
    inputs = [sequences(n, 9, 8), sequences(m, 7, 8), sequences(m, 7, 16)]

    def op(*x, backend):
        return (reference if backend else gpu).attention(*x, n.to(device), m.to(device), 2, 0.3)

    assert_accurate(op, [x.to(device) for x in inputs], torch.float32)
