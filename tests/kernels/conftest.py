import pytest
import torch

from pyqa_kernels import native


@pytest.fixture(params=native.INSTRUCTION_SETS)
def instruction_set(request, monkeypatch):
    """Runs the test once with each instruction set that this processor has."""
    monkeypatch.setattr(native, "_instruction_set", request.param)
    return request.param


@pytest.fixture(autouse=True)
def outputs_start_as_nan():
    """In deterministic mode torch.empty fills with NaN, which exposes anything left unwritten."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture
def use_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param
