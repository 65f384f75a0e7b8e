import copy

import pytest
import torch

import pyqa_kernels as K

TOKENS = 3000


@pytest.mark.parametrize(("inputs", "outputs"), [(384, 384), (384, 1536), (3072, 768)])
@torch.inference_mode()
def test_int8(race, device, dtype, inputs, outputs):
    """A transformer's linear layers, against PyTorch's in floats."""
    if device != "cpu" or not K.cpu_has_int8():
        pytest.skip("int8 is for processors with AVX2")
    layer, x = K.Linear(inputs, outputs), torch.randn(1, TOKENS, inputs).to(dtype)
    stock, lengths = copy.deepcopy(layer).to(dtype), torch.tensor([TOKENS])
    K.use_int8(layer)
    functions = {
        "pyqa": lambda: layer(x, lengths),
        "eager": lambda: torch.nn.functional.linear(x, stock.weight, stock.bias),
    }
    ours, theirs = (function().float() for function in functions.values())
    assert (ours - theirs).norm() < 0.03 * theirs.norm()
    case = f"{TOKENS}x{inputs}x{outputs} {str(dtype).removeprefix('torch.')} forward"
    race("int8 Linear", case, functions, dtype, 2 * x.numel() * outputs, x.nbytes + ours.nbytes)
