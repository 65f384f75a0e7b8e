import pytest
import torch
from accuracy import DTYPES, assert_accurate, quick, random_lengths, seeds, sequences, widths
from hypothesis import given
from hypothesis import strategies as st

from pyqa_kernels import point


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.integers(1, 4), st.integers(1, 30), widths)
def test_matches_float64(instruction_set, dtype, seed, count, steps, width):
    torch.manual_seed(seed)
    lengths = random_lengths(3, steps)
    inputs = [torch.randn(3, count, width), sequences(lengths, steps, width)]
    assert_accurate(
        lambda p, x, backend: point(p, x, lengths, backend=backend).to(x), inputs, dtype
    )


def test_keeps_the_digits_that_bfloat16_would_lose(device):
    x = torch.tensor([[[256, 1]]], dtype=torch.bfloat16, device=device)
    with torch.autocast(device, torch.bfloat16):
        assert point(torch.ones_like(x), x, [1]).item() == 257
