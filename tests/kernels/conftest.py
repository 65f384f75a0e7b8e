import pytest

from pyqa_kernels import native


@pytest.fixture(params=native.INSTRUCTION_SETS)
def instruction_set(request, monkeypatch):
    """Runs the test once with each instruction set that this processor has."""
    monkeypatch.setattr(native, "_instruction_set", request.param)
    return request.param
