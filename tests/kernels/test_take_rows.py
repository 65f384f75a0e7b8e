import pytest
import torch
from accuracy import DTYPES, assert_accurate, quick, seeds
from hypothesis import given
from hypothesis import strategies as st

from pyqa_kernels import take_rows


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.integers(1, 9), st.sampled_from([(1,), (19,), (70, 33)]), st.integers(0, 40))
def test_matches_float64(instruction_set, dtype, seed, rows, row_shape, count):
    torch.manual_seed(seed)
    table, numbers = torch.randn(rows, *row_shape), torch.randint(rows, (count, 2))
    assert torch.equal(take_rows(table, numbers), table[numbers])
    assert_accurate(lambda x, backend: take_rows(x, numbers, backend=backend), [table], dtype)


@pytest.mark.parametrize("number", [-1, 3])
def test_refuses_a_row_that_is_not_there(number):
    with pytest.raises(IndexError):
        take_rows(torch.zeros(3, 2, requires_grad=True), torch.tensor([number]))
