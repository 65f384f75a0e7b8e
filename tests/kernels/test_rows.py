import pytest
import torch
from accuracy import quick, seeds, widths
from hypothesis import given
from hypothesis import strategies as st

import pyqa_kernels as K

each_table = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])


@each_table
@quick
@given(seeds, widths)
def test_take_rows_indexes(instruction_set, dtype, seed, width):
    torch.manual_seed(seed)
    table = (torch.randn(9, 2, width) * 10.0 ** torch.randint(-7, 4, (9, 1, 1))).to(dtype)
    numbers = torch.randint(9, (3, 5))
    assert torch.equal(K.take_rows(table, numbers).float(), table[numbers].float())


@each_table
@quick
@given(seeds, widths, st.sampled_from([0.5, 1]), st.booleans())
def test_embedding_bag_follows_its_reference(
    instruction_set, dtype, seed, width, power, is_centred
):
    torch.manual_seed(seed)
    table, sizes = torch.randn(2, 6, width).to(dtype), torch.randint(4, (12,))
    bags = torch.randint(12, (sizes.sum(),)), (sizes.cumsum(0) - sizes).view(3, 4)
    options = {"power": power, "centre": 9 + torch.randn(width) if is_centred else None}
    expected = K.embedding_bag(table.double(), *bags, **options)
    found = K.embedding_bag(table, *bags, **options)
    tolerance = 0.03 if dtype == torch.bfloat16 else 1e-5
    torch.testing.assert_close(found.double(), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("numbers", "offsets"), [([3], [0]), ([-1], [0]), ([0], [2]), ([0, 1], [1, 0])]
)
def test_numbers_and_offsets_out_of_range_are_refused(numbers, offsets):
    with pytest.raises(ValueError):
        K.embedding_bag(torch.zeros(3, 4), torch.tensor(numbers), torch.tensor(offsets))
    with pytest.raises(ValueError):
        K.take_rows(torch.zeros(1, 4), torch.tensor(numbers + offsets))
