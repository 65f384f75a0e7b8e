"""The Triton kernels through the public functions, with autograd."""

import pytest
import torch
from test_coattention import check_coattention, check_softmax
from triton_device import DEVICE, DTYPES


@pytest.mark.parametrize("dtype", DTYPES)
def test_softmax(dtype):
    torch.manual_seed(0)
    check_softmax(dtype, 3, 21, 7, DEVICE, "triton")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("key_widths", [(None, None), (24, 24)])
def test_coattention(dtype, key_widths):
    torch.manual_seed(0)
    check_coattention(dtype, 3, 21, 7, 40, key_widths, DEVICE, "triton")
