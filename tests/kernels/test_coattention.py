import pytest
import torch
from accuracy import DTYPES, assert_accurate, quick, random_lengths, seeds, sequences, widths
from hypothesis import given
from hypothesis import strategies as st

from pyqa_kernels import coattention, coattention_softmax

sizes = st.sampled_from([1, 2, 15, 16, 50, 131])


def check_softmax(dtype, batch, n, m, device="cpu", backend=None):
    lengths = random_lengths(batch, n), random_lengths(batch, m)
    affinity = sequences(lengths[0], n, m, scale=5) + sequences(lengths[1], m, n).mT

    def op(x, backend):
        return coattention_softmax(x, *lengths, backend=backend)

    assert_accurate(op, [affinity.to(device)], dtype, backend=backend)


def check_coattention(dtype, batch, n, m, width, key_widths, device="cpu", backend=None):
    """A side whose key width is None uses its values as keys."""
    lengths = random_lengths(batch, n), random_lengths(batch, m)
    names = ["context", "question", "context_keys", "question_keys"]
    inputs = {
        name: sequences(lengths[side % 2], (n, m)[side % 2], size, scale=size**-0.25).to(device)
        for side, (name, size) in enumerate(zip(names, [width, width, *key_widths], strict=True))
        if size
    }

    def op(context, question, *keys, backend):
        keys = dict(zip(list(inputs)[2:], keys, strict=True))
        return coattention(context, question, *lengths, **keys, backend=backend)

    assert_accurate(op, list(inputs.values()), dtype, backend=backend)


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.integers(1, 4), sizes, sizes)
def test_softmax_matches_float64(instruction_set, dtype, seed, batch, n, m):
    torch.manual_seed(seed)
    check_softmax(dtype, batch, n, m)


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.integers(1, 4), sizes, sizes, widths, widths, st.integers(0, 3))
def test_matches_float64(instruction_set, dtype, seed, batch, n, m, width, key_width, form):
    torch.manual_seed(seed)
    key_widths = [(key_width, key_width), (None, None), (width, None), (None, width)][form]
    check_coattention(dtype, batch, n, m, width, key_widths)


@pytest.mark.parametrize("dtype", [*DTYPES, torch.float16])
def test_each_dtype_on_each_device(dtype, device):
    torch.manual_seed(0)
    check_softmax(dtype, 3, 37, 9, device)
    check_coattention(dtype, 3, 37, 9, 200, (None, None), device)


def test_empty_rows_give_zeros_and_finite_gradients_in_float16(device):
    affinity = torch.randn(2, 4, 3, dtype=torch.float16, device=device, requires_grad=True)
    weights = coattention_softmax(affinity, [0, 4], [3, 0])
    sum(w.square().sum() for w in weights).backward()
    assert all((x == 0).all() for x in (*weights, affinity.grad))


def test_huge_and_minus_infinite_affinities(instruction_set):
    affinity = torch.tensor([[[1e30, -torch.inf], [-1e30, 0.0]]])
    for weights in coattention_softmax(affinity, [2], [2]):
        assert weights.tolist() == [[[1, 0], [0, 1]]]


def test_keeps_no_affinity_matrix_for_the_backward_pass():
    context, question = (torch.randn(2, size, 8, requires_grad=True) for size in (50, 30))
    attended, _ = coattention(context, question, [50, 50], [30, 30])
    assert max(x.numel() for x in attended.grad_fn.saved_tensors) == context.numel()


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_a_line_of_minus_infinity_is_empty(instruction_set, backend):
    affinity = torch.tensor([[[-torch.inf, -torch.inf], [-torch.inf, 0.0]]])
    for weights in coattention_softmax(affinity, [2], [2], backend=backend):
        assert weights.tolist() == [[[0, 0], [0, 1]]]
