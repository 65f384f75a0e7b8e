"""Every implementation of the span search gives what an exhaustive search gives."""

import functools
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pyqa_kernels import native
from pyqa_kernels.ops.spans import best_spans
from pyqa_kernels.ops.spans.backends import HAS_CUDA_KERNEL

INF, NAN = np.inf, np.nan
needs_gpu = pytest.mark.skipif(
    not (HAS_CUDA_KERNEL and torch.cuda.is_available()), reason="needs a GPU and the CUDA kernel"
)


def exhaustive(start_logits, end_logits, lengths, max_length=None, top_k=1):
    """Sorts every pair of positions whose logits could give a span."""
    dtype = np.promote_types(start_logits.dtype, np.float32)
    starts, ends = np.full((2, len(lengths), top_k), -1)
    scores = np.full((len(lengths), top_k), -INF, dtype)
    for row, length in enumerate(lengths):
        start_row, end_row = start_logits[row, :length], end_logits[row, :length]
        i, j = np.meshgrid(np.flatnonzero(start_row > -INF), np.flatnonzero(end_row > -INF))
        with np.errstate(over="ignore"):
            sums = start_row[i].astype(dtype) + end_row[j].astype(dtype)
        exists = (i <= j) & (j - i < (max_length or length)) & (sums > -INF)
        i, j, sums = i[exists], j[exists], sums[exists]
        order = np.lexsort((j, i, -sums))[:top_k]
        for output, values in (starts, i), (ends, j), (scores, sums):
            output[row, : len(order)] = values[order]
    return starts, ends, scores


def assert_same(actual, expected):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)
        np.testing.assert_array_equal(np.signbit(actual_array), np.signbit(expected_array))


def search_on_gpu(*arrays, **options):
    tensors = (torch.tensor(array.copy(), device="cuda") for array in arrays)
    return [tensor.cpu().numpy() for tensor in best_spans(*tensors, backend="native", **options)]


@pytest.fixture(
    params=[*native.INSTRUCTION_SETS, "cuda_on_host", pytest.param("cuda", marks=needs_gpu)]
)
def search(request, monkeypatch):
    """best_spans on NumPy arrays, through each native implementation in turn."""
    if request.param == "cuda":
        return search_on_gpu
    if request.param == "cuda_on_host":
        on_host = native.extension.best_spans_cuda_on_host
        monkeypatch.setattr(native, "cpu_op", lambda _: lambda _, *arguments: on_host(*arguments))
    else:
        monkeypatch.setattr(native, "_instruction_set", request.param)
    return best_spans


def random_logits(rng, kind, shape, dtype):
    limits = np.finfo(dtype)
    noise = rng.normal(size=(2, *shape))
    special = [-INF, INF, NAN, 0.0, -0.0, 1.0, limits.max, limits.min, limits.smallest_subnormal]
    logits = {
        "distinct": noise,
        "tied": noise.round(),
        # One large term leaves only a few bits of the other in the sum.
        "tied_by_rounding": noise + rng.permutation([0, 2 / limits.eps])[:, None, None],
        "rising": noise + np.arange(shape[1]),
        "falling": noise - np.arange(shape[1]),
        "masked": np.where(rng.random(noise.shape) < 0.7, rng.choice([-INF, NAN], shape), noise),
        "special": rng.choice(special, noise.shape),
    }[kind]
    return logits.astype(dtype)


KINDS = ["distinct", "tied", "tied_by_rounding", "rising", "falling", "masked", "special"]


def random_case(rng, kind, rows, width, dtype, max_length, top_k):
    logits = random_logits(rng, kind, (rows, width), dtype)
    lengths = np.append(width, rng.integers(0, width + 1, rows - 1))
    logits[:, np.arange(width) >= lengths[:, None]] = INF  # Padding would win if it were read.
    arrays = (*logits, lengths)
    return arrays, max_length, exhaustive(*arrays, max_length, top_k)


@functools.cache
def seeded_cases(widths, max_lengths, rows):
    rng = np.random.default_rng(0)
    dtypes = itertools.cycle([np.float32, np.float64, np.float32, np.float16])
    return [
        random_case(rng, kind, rows, width, next(dtypes), max_length, top_k=40)
        for width, max_length, kind in itertools.product(widths, max_lengths, KINDS)
    ]


def short_cases():
    """Widths and caps on both sides of each vector width and its multiples."""
    caps = (None, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 50)
    return seeded_cases(widths=(0, 1, 5, 16, 33, 100), max_lengths=caps, rows=3)


def check(search, cases):
    for arrays, max_length, expected in cases:
        for top_k in 1, expected[0].shape[1]:
            actual = search(*arrays, max_length=max_length, top_k=top_k)
            assert_same(actual, [array[:, :top_k] for array in expected])


def test_short_rows(search):
    check(search, short_cases())


def test_rows_that_are_searched_in_blocks(search):
    check(search, seeded_cases(widths=(700,), max_lengths=(None, 20, 530), rows=1))


def test_reference():
    check(functools.partial(best_spans, backend="reference"), short_cases()[::5])


@functools.cache
def sparse_cases():
    rng = np.random.default_rng(0)
    cases = []
    for width, max_length in (1_000_000, None), (1_000_000, 70_001), (20_000, 200), (4096, 1025):
        logits = np.full((2, 1, width), -INF, np.float32)
        for row in logits[:, 0]:
            row[rng.integers(0, width, 300)] = rng.normal(size=300).round(1)
        arrays = (*logits, np.array([width]))
        cases.append((arrays, max_length, exhaustive(*arrays, max_length, top_k=2000)))
    return cases


def test_very_long_rows(search):
    check(search, sparse_cases())


def test_many_rows(search):
    rng = np.random.default_rng(0)
    check(search, [random_case(rng, "tied", 611, 20, np.float32, max_length=6, top_k=3)])


def test_any_floats(search):
    @settings(max_examples=40)
    @given(
        st.lists(st.tuples(st.floats(width=32), st.floats(width=32)), min_size=1, max_size=40),
        st.none() | st.integers(1, 40),
        st.integers(1, 900),
    )
    def agrees(pairs, max_length, top_k):
        arrays = (*np.array(pairs, np.float32).T[:, None], np.array([len(pairs)]))
        check(search, [(arrays, max_length, exhaustive(*arrays, max_length, top_k))])

    agrees()


def spans_of(search, start_row, end_row, **options):
    logits = np.array([[start_row], [end_row]], np.float32)
    starts, ends, _ = search(*logits, np.array([len(start_row)]), **options)
    return list(zip(starts[0].tolist(), ends[0].tolist(), strict=True))


def test_the_best_span_need_not_hold_the_best_end(search):
    assert spans_of(search, np.log([0.1, 0.1, 0.8]), np.log([0.1, 0.5, 0.4])) == [(2, 2)]


def test_ties_go_to_the_earlier_start_and_then_the_earlier_end(search):
    spans = spans_of(search, [0, 0, 0], [0, 0, 0], top_k=7)
    assert spans == [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2), (-1, -1)]


def test_sums_that_round_to_the_same_score_are_tied(search):
    assert spans_of(search, [1e9, 0], [1, 2]) == [(0, 0)]
    assert spans_of(search, [1, 2], [0, 1e9]) == [(0, 1)]


def test_only_the_logits_at_its_two_ends_remove_a_span(search):
    spans = spans_of(search, [0, -INF, NAN], [NAN, -INF, 0], top_k=2)
    assert spans == [(0, 2), (-1, -1)]


def test_every_float16_is_read_exactly(search):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)[:, None]
    _, _, scores = search(values, np.full_like(values, -0.0), np.ones(len(values), np.int32))
    assert_same([scores], [np.where(np.isnan(values), -INF, values).astype(np.float32)])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_strided_views(search, dtype):
    logits = np.random.default_rng(0).normal(size=(11, 37, 2)).astype(dtype)
    lengths = np.arange(37, 15, -1, dtype=np.int32)[::-2]
    for views in [
        (logits[..., 0], logits[..., 1]),
        (logits[::-1, ::-1, 0], np.asfortranarray(logits[..., 1])),
        (np.broadcast_to(logits[0, :, 0], (11, 37)), np.broadcast_to(logits[:, :1, 1], (11, 37))),
    ]:
        check(search, [((*views, lengths), 9, exhaustive(*views, lengths, 9, top_k=5))])


def test_no_rows(search):
    logits = np.zeros((0, 5), np.float32)
    outputs = search(logits, logits, np.zeros(0, np.int64), top_k=3)
    assert [array.shape for array in outputs] == [(0, 3)] * 3
