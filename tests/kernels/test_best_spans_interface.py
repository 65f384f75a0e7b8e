"""What best_spans accepts, returns and refuses."""

import tracemalloc

import numpy as np
import pytest
import torch
from torch.utils.dlpack import to_dlpack

from pyqa_kernels import native
from pyqa_kernels.ops.spans import best_spans
from pyqa_kernels.ops.spans.libraries import TORCH

each_backend = pytest.mark.parametrize("backend", ["native", "reference"])


def arguments(dtype=torch.float32):
    logits = torch.randn(3, 20, 2, generator=torch.Generator().manual_seed(0)).to(dtype)
    return {
        "start_logits": logits[..., 0],
        "end_logits": logits[..., 1],
        "lengths": torch.tensor([20, 0, 7]),
    }


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_tensors_of_each_dtype(instruction_set, dtype):
    spans = best_spans(**arguments(dtype), top_k=4)
    score_dtype = torch.float64 if dtype is torch.float64 else torch.float32
    assert [tensor.dtype for tensor in spans] == [torch.int64, torch.int64, score_dtype]
    assert_same(spans, best_spans(**arguments(dtype), top_k=4, backend="reference"))


@each_backend
def test_results_are_of_the_logits_library(backend):
    start_logits, end_logits, lengths = arguments().values()
    tensors = best_spans(start_logits, end_logits, lengths.numpy(), backend=backend)
    arrays = best_spans(start_logits.numpy(), end_logits.numpy(), lengths, backend=backend)
    assert_same(tensors, tuple(map(torch.from_numpy, arrays)))


@each_backend
def test_results_have_no_gradient(backend):
    logits = torch.randn(1, 4, requires_grad=True)
    assert not best_spans(logits, logits, torch.tensor([4]), backend=backend)[2].requires_grad


@each_backend
def test_integer_options_of_any_type_and_size(backend):
    spans = best_spans(**arguments(), max_length=10**30, top_k=np.int32(2), backend=backend)
    assert_same(spans, best_spans(**arguments(), top_k=2))


def test_read_only_arrays_are_not_copied():
    logits, lengths = np.zeros((1, 200_000), np.float32)[:, ::2], np.array([100_000])
    logits.flags.writeable = lengths.flags.writeable = False
    tracemalloc.start()
    try:
        best_spans(logits, logits, lengths)
        assert tracemalloc.get_traced_memory()[1] < logits.nbytes / 10
    finally:
        tracemalloc.stop()
    assert not logits.flags.writeable


def test_a_device_with_no_kernel_searches_on_the_host(monkeypatch):
    expected = best_spans(**arguments(), top_k=3)
    elsewhere = arguments()
    elsewhere["lengths"][:2] = torch.tensor([99, -1])  # Lengths on a device are clamped.
    monkeypatch.setattr(torch.Tensor, "cpu", torch.Tensor.clone)
    monkeypatch.setattr(
        TORCH, "device_type", lambda x: "mps" if any(x is y for y in elsewhere.values()) else "cpu"
    )
    assert_same(best_spans(**elsewhere, top_k=3), expected)
    with pytest.raises(ValueError, match="no native span search for mps"):
        best_spans(**elsewhere, backend="native")


def test_compiles_to_one_graph():
    def decode(logits, lengths):
        starts, ends, scores = best_spans(*logits.unbind(-1), lengths, max_length=5, top_k=2)
        return ends - starts, scores.exp()

    compiled = torch.compile(decode, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows, width in (3, 9), (4, 30):
        inputs = torch.randn(rows, width, 2, requires_grad=True), torch.full((rows,), width - 1)
        assert_same(compiled(*inputs), decode(*inputs))


@each_backend
def test_the_fake_op_describes_the_real_one(backend):
    inputs = (*arguments(torch.bfloat16).values(), None, 3, backend)
    torch.library.opcheck(torch.ops.pyqa.best_spans, inputs, test_utils="test_faketensor")


@each_backend
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"start_logits": torch.zeros(20)}, ValueError, "shape"),
        ({"start_logits": [[0.0]]}, TypeError, "start_logits must be a PyTorch, NumPy or CuPy"),
        (arguments(torch.int64), ValueError, "dtype"),
        ({"end_logits": torch.zeros(3, 19)}, ValueError, "shape"),
        ({"end_logits": torch.zeros(3, 20).double()}, ValueError, "dtype"),
        ({"end_logits": np.zeros((3, 20), np.float32)}, TypeError, "same library"),
        ({"lengths": torch.tensor([20, 21, 0])}, ValueError, "between 0 and 20, got 21"),
        ({"lengths": torch.tensor([-1, 0, 0]).int()}, ValueError, "between 0 and 20, got -1"),
        ({"lengths": torch.tensor([2**32, 0, 0])}, ValueError, "between 0 and 20"),
        ({"lengths": torch.tensor([1, 1])}, ValueError, "one entry per row"),
        ({"lengths": torch.ones(3, 1).long()}, ValueError, "one entry per row"),
        ({"lengths": torch.ones(3)}, ValueError, "int32 or int64"),
        ({"lengths": np.ones(3, np.dtype(np.int64).newbyteorder())}, ValueError, "cannot read"),
        ({"lengths": np.zeros(25, np.uint8)[1:].view(np.int64)}, ValueError, "aligned"),
        ({"lengths": [1, 1, 1]}, TypeError, "lengths must be a PyTorch, NumPy or CuPy"),
        ({"max_length": 0}, ValueError, "max_length must be at least 1"),
        ({"max_length": 1.5}, TypeError, "integer"),
        ({"top_k": 0}, ValueError, "top_k must be at least 1"),
        ({"backend": "triton"}, ValueError, "backend must be"),
    ],
)
def test_bad_arguments(backend, change, error, message):
    with pytest.raises(error, match=message):
        best_spans(**{**arguments(), "backend": backend, **change})


@pytest.mark.parametrize(
    "change",
    [
        {"start_logits": torch.zeros(3, 20, 1)},
        {"start_logits": torch.zeros(())},
        dict.fromkeys(["start_logits", "end_logits"], torch.zeros(1).expand(3, 2**31)),
        {"max_length": 0},
        {"starts": torch.zeros(2, 2).long()},
        {"starts": torch.zeros(3, 0).long()},
        {"starts": torch.zeros(3, 2).int()},
        {"ends": torch.zeros(3, 1).long()},
        {"ends": torch.zeros(1).long().expand(3, 2)},
        {"scores": torch.zeros(3, 2).half()},
        arguments(torch.float64),
    ],
)
def test_the_compiled_module_checks_for_itself(change):
    starts, ends, scores = TORCH.outputs(torch.zeros(3, 20), top_k=2)
    valid = {**arguments(), "max_length": 5, "starts": starts, "ends": ends, "scores": scores}

    def call(values):
        capsules = (x if isinstance(x, int) else to_dlpack(x) for x in values.values())
        native.cpu_op("best_spans")(1, *capsules)

    call(valid)
    with pytest.raises(ValueError, match="must"):
        call(valid | change)
