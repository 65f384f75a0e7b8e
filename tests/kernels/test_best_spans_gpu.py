"""Streams, devices and CuPy. The kernel's results are checked in test_best_spans.py."""

import pytest
import torch

from pyqa_kernels.ops.spans import best_spans
from pyqa_kernels.ops.spans.backends import HAS_CUDA_KERNEL

pytestmark = pytest.mark.skipif(
    not (HAS_CUDA_KERNEL and torch.cuda.is_available()), reason="needs a GPU and the CUDA kernel"
)
in_shared_and_global_memory = pytest.mark.parametrize("width", [300, 6000])


def arguments(width=300, dtype=torch.float32, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(600, width, 2, generator=generator).to(device, dtype)
    return *logits.unbind(-1), torch.randint(width + 1, (600,), generator=generator).to(device)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, check_device=False)


@in_shared_and_global_memory
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_matches_the_cpu_on_every_run(width, dtype):
    expected = best_spans(*arguments(width, dtype), max_length=200, top_k=20)
    inputs = arguments(width, dtype, "cuda")
    for _ in range(10):
        assert_same(best_spans(*inputs, max_length=200, top_k=20), expected)


def test_lengths_are_clamped_on_the_gpu_and_checked_on_the_host():
    *logits, lengths = arguments(device="cuda")
    wild = (lengths - 100) * 3
    assert_same(best_spans(*logits, wild), best_spans(*logits, wild.clamp(0, 300).cpu()))
    with pytest.raises(ValueError, match="between 0 and 300"):
        best_spans(*logits, wild.cpu())


def test_logits_on_different_devices_are_refused():
    start_logits, end_logits, lengths = arguments()
    for pair in (start_logits.cuda(), end_logits), (start_logits, end_logits.cuda()):
        with pytest.raises(ValueError, match="device"):
            best_spans(*pair, lengths)


@in_shared_and_global_memory
def test_a_cuda_graph_captures_it(width):
    """Capture fails if the host waits, and misses work that goes to another stream."""
    start_logits, end_logits, lengths = arguments(width, device="cuda")
    best_spans(start_logits, end_logits, lengths)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        spans = best_spans(start_logits, end_logits, lengths, top_k=3)
    start_logits.neg_()
    graph.replay()
    assert_same(spans, best_spans(start_logits, end_logits, lengths, top_k=3))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_runs_on_the_device_of_the_logits():
    spans = best_spans(*arguments(device="cuda:1"))
    assert (spans[0].device.index, torch.cuda.current_device()) == (1, 0)
    assert_same(spans, best_spans(*arguments()))


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_cupy_on_its_own_stream(backend):
    cupy = pytest.importorskip("cupy")
    inputs = arguments(width=40)
    with cupy.cuda.Stream(non_blocking=True):
        spans = best_spans(*(cupy.asarray(x.numpy()) for x in inputs), top_k=3, backend=backend)
        assert all(isinstance(array, cupy.ndarray) for array in spans)
        assert_same([torch.from_numpy(x.get()) for x in spans], best_spans(*inputs, top_k=3))
