import pytest
import torch

import pyqa_kernels as K


@pytest.mark.parametrize("width", [64, 128, 400])
def test_orthogonalise(race, width, dtype, device):
    """The matrices of three bidirectional LSTMs and three linear layers."""
    shapes = [(2 * width, width), (2 * width, width // 2)] * 6
    shapes += [(width, width), (width, 2 * width), (width, 4 * width)]
    matrices = [torch.randn(shape, device=device) for shape in shapes]
    functions = {
        "pyqa": lambda: K.orthogonalise(matrices, dtype),
        "batched eager": lambda: K.orthogonalise(matrices, dtype, backend="reference"),
    }
    for ours, theirs in zip(*(function() for function in functions.values()), strict=True):
        assert (ours - theirs).norm() <= (0.1 if dtype == torch.bfloat16 else 1e-3) * ours.norm()
    operations = sum(10 * min(shape) ** 2 * (2 * max(shape) + min(shape)) for shape in shapes)
    case = f"15 matrices, width {width} {str(dtype).removeprefix('torch.')}"
    race("orthogonalise", case, functions, dtype, operations, 0)
