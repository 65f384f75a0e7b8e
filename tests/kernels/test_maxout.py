import pytest
import torch
from accuracy import DTYPES, assert_accurate, quick, random_lengths, seeds, sequences, widths
from hypothesis import given
from hypothesis import strategies as st

from pyqa_kernels import maxout


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.integers(1, 17), st.integers(1, 9), widths)
def test_matches_float64(instruction_set, dtype, seed, pool, steps, width):
    torch.manual_seed(seed)
    lengths = random_lengths(3, steps)
    # Eighths add exactly in every dtype, so that all agree on the winners, and ties are common.
    inputs = [sequences(lengths, steps, pool * width), torch.randn(3, 1, pool * width)]
    assert_accurate(
        lambda x, shifts, backend: maxout(x, lengths, pool, shifts=shifts, backend=backend),
        [(8 * x).round() / 8 for x in inputs],
        dtype,
    )


def test_keeps_nan_and_refuses_a_pool_that_does_not_fit(device):
    x = torch.tensor([[[1, torch.nan, torch.nan, 2, 3, 3]]], device=device)
    assert maxout(x, [1], 3).isnan().all()
    for pool in (0, 4):
        with pytest.raises(ValueError, match="pool"):
            maxout(x, [1], pool)
