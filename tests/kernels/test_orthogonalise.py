import pytest
import torch
from accuracy import DTYPES, quick, seeds, widths
from hypothesis import given
from hypothesis import strategies as st

from pyqa_kernels import orthogonalise
from pyqa_kernels.ops.orthogonalise import reference


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.lists(st.tuples(widths, widths), min_size=1, max_size=3))
def test_matches_float64(instruction_set, dtype, seed, shapes):
    torch.manual_seed(seed)
    matrices = [torch.randn(shape) for shape in shapes]
    exact = reference.orthogonalise(matrices, torch.float64)
    plain = orthogonalise(matrices, dtype, backend="reference")
    for ours, truth, stock in zip(orthogonalise(matrices, dtype), exact, plain, strict=True):
        # Each of the five steps magnifies the rounding of those before it.
        floor = (1e-5 if dtype == torch.float32 else 0.1) * truth.norm()
        assert (ours - truth).norm() <= 2 * (stock - truth).norm() + floor


def test_brings_singular_values_near_one_and_leaves_zeros(device):
    torch.manual_seed(0)
    matrices = [1e3 * torch.randn(40, 100, device=device), torch.zeros(9, 3, device=device)]
    spread, zeros = orthogonalise(matrices)
    assert ((torch.linalg.svdvals(spread) - 1).abs() < 0.35).all()
    assert (zeros == 0).all()


def test_refuses_what_is_not_a_float32_matrix():
    for bad in (torch.zeros(3), torch.zeros(2, 2, dtype=torch.float64)):
        with pytest.raises(ValueError, match="two-dimensional float32"):
            orthogonalise([bad])
