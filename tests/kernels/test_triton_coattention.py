"""The Triton kernels against the float64 reference, on a GPU or in the interpreter."""

from importlib import import_module

import pytest
import torch
from triton_device import DEVICE, DTYPES

from pyqa_kernels.ops.coattention import reference
from pyqa_kernels.ops.masking import length_mask

gpu = import_module("pyqa_kernels.ops.coattention.gpu")  # Only once Triton is known to be there.

needs_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)

# n, m, and each row's (context, question) lengths.
SHAPES = {
    "one token": (1, 1, [(1, 1)]),
    "one block": (37, 11, [(37, 11), (5, 1), (1, 7)]),
    "empty rows": (9, 5, [(0, 5), (9, 0), (4, 3), (0, 0)]),
    "whole blocks": (128, 32, [(128, 32), (64, 16)]),
    "context of several blocks": (141, 19, [(141, 19), (65, 12)]),
    "question of several blocks": (70, 67, [(70, 67), (9, 64), (66, 3)]),
    "split context": (530, 7, [(530, 7), (70, 4), (0, 2)]),
    "split context and long question": (513, 35, [(140, 35), (3, 33)]),
}
SOFTMAX_SHAPES = SHAPES | {"very long question": (19, 300, [(19, 300), (9, 256), (0, 9)])}


def poisoned(allocate):
    def allocate_nan(*args, **kwargs):
        tensor = allocate(*args, **kwargs)
        return tensor.fill_(torch.nan) if tensor.is_floating_point() else tensor

    return allocate_nan


@pytest.fixture(autouse=True)
def seeded_and_poisoned(monkeypatch):
    """Fills torch.empty with NaN, which exposes any element that a kernel fails to write."""
    torch.manual_seed(0)
    monkeypatch.setattr(torch, "empty_like", poisoned(torch.empty_like))
    monkeypatch.setattr(torch.Tensor, "new_empty", poisoned(torch.Tensor.new_empty))


class Batch:
    """Makes random tensors with NaN at padding, and knows where results must be zero."""

    def __init__(self, n, m, lengths, dtype=torch.float32):
        self.dtype = dtype
        pairs = torch.tensor(lengths, dtype=torch.int64, device=DEVICE).reshape(-1, 2)
        self.lengths = tuple(pairs.T.contiguous())
        filled = (pairs > 0).all(1, keepdim=True)
        self.context = (length_mask(self.lengths[0], n) & filled)[:, :, None]
        self.question = (length_mask(self.lengths[1], m) & filled)[:, :, None]
        self.pairs = self.context & self.question.mT

    def random(self, mask, width=None, scale=1.0):
        shape = (*mask.shape[:2], mask.shape[2] if width is None else width)
        values = scale * torch.randn(shape, device=DEVICE)
        return values.masked_fill(~mask, torch.nan).to(self.dtype)

    def softmax_problem(self):
        return [self.random(self.pairs, scale=3)], [self.random(self.pairs) for _ in range(2)]

    def fused_problem(self, width, key_width):
        sides = (self.context, self.question)
        values = [self.random(side, width) for side in sides]
        keys = [self.random(side, key_width, 1.5 / max(key_width, 1) ** 0.25) for side in sides]
        return values + keys, [self.random(self.context, width) for _ in range(2)]


def run_softmax(inputs, grads, lengths):
    results = gpu.softmax_forward(*inputs, *lengths)
    return [*results, gpu.softmax_backward(*results, *grads, *lengths)]


def run_fused(inputs, grads, lengths):
    attended, coattended, *saved = gpu.forward(*inputs, *lengths)
    return [attended, coattended, *gpu.backward(*inputs, *lengths, *saved, *grads)]


def run_reference(function, inputs, grads, lengths, dtype):
    """Results, then gradients. Padding is zeroed first, as autograd would spread its NaN."""
    inputs = [torch.where(x.isnan(), 0, x).to(dtype).requires_grad_() for x in inputs]
    results = function(*inputs, *lengths)
    grads = [grad.nan_to_num().to(dtype) for grad in grads]
    return [*(x.detach() for x in results), *torch.autograd.grad(results, inputs, grads)]


def assert_matches_reference(actual, masks, function, inputs, grads, batch):
    exact = run_reference(function, inputs, grads, batch.lengths, torch.float64)
    plain = run_reference(function, inputs, grads, batch.lengths, batch.dtype)
    for ours, mask, truth, theirs in zip(actual, masks, exact, plain, strict=True):
        assert (ours.shape, ours.dtype) == (truth.shape, batch.dtype)
        assert not ours.masked_select(~mask).any()
        if truth.numel():
            # PyTorch is sometimes exact by luck, so a few roundings are always allowed.
            roundings = 16 if batch.dtype == torch.float32 else 1
            floor = roundings * torch.finfo(batch.dtype).eps * truth.abs().max().clamp(min=1)
            assert (ours - truth).abs().max() <= 2 * (theirs - truth).abs().max() + floor


def check_softmax(batch, inputs, grads):
    actual = run_softmax(inputs, grads, batch.lengths)
    masks = [batch.pairs] * 3
    assert_matches_reference(actual, masks, reference.coattention_softmax, inputs, grads, batch)


def check_fused(batch, inputs, grads):
    actual = run_fused(inputs, grads, batch.lengths)
    masks = [batch.context] * 2 + [batch.context, batch.question] * 2
    assert_matches_reference(actual, masks, reference.coattention, inputs, grads, batch)


@every_dtype
@pytest.mark.parametrize("shape", SOFTMAX_SHAPES)
def test_softmax(shape, dtype):
    batch = Batch(*SOFTMAX_SHAPES[shape], dtype)
    check_softmax(batch, *batch.softmax_problem())


@every_dtype
@pytest.mark.parametrize("shape", SHAPES)
def test_fused(shape, dtype):
    batch = Batch(*SHAPES[shape], dtype)
    check_fused(batch, *batch.fused_problem(width=19, key_width=13))


@every_dtype
@pytest.mark.parametrize(("width", "key_width"), [(1, 1), (64, 128), (200, 72), (67, 131)])
def test_fused_widths(width, key_width, dtype):
    batch = Batch(70, 9, [(67, 8)], dtype)
    check_fused(batch, *batch.fused_problem(width, key_width))


def test_splits_merge_every_chunk_of_a_wide_row():
    batch = Batch(520, 5, [(130, 4)], torch.float16)
    check_fused(batch, *batch.fused_problem(width=72, key_width=136))


@every_dtype
def test_keys_may_be_the_values(dtype):
    batch = Batch(*SHAPES["context of several blocks"], dtype)
    inputs, grads = batch.fused_problem(width=24, key_width=0)
    check_fused(batch, inputs[:2] * 2, grads)


@pytest.mark.parametrize("shape", ["empty rows", "question of several blocks", "split context"])
def test_forward_saves_summaries_and_logsumexp(shape):
    batch = Batch(*SHAPES[shape])
    inputs, _ = batch.fused_problem(width=8, key_width=8)
    *_, summaries, logsumexp = gpu.forward(*inputs, *batch.lengths)
    context, _, context_keys, question_keys = (x.nan_to_num().double() for x in inputs)
    affinity = (context_keys @ question_keys.mT).masked_fill(~batch.pairs, -torch.inf)
    for actual, expected in [
        (summaries, affinity.softmax(1).mT @ context),
        (logsumexp[..., None], affinity.logsumexp(1)[..., None]),
    ]:
        torch.testing.assert_close(actual, torch.where(batch.question, expected, 0).float())


@pytest.mark.parametrize("zero", range(5), ids=["batch", "n", "m", "width", "key width"])
def test_a_size_may_be_zero(zero):
    rows, n, m, width, key_width = (size * (i != zero) for i, size in enumerate([2, 5, 3, 4, 6]))
    batch = Batch(n, m, [(n, m)] * rows)
    check_fused(batch, *batch.fused_problem(width, key_width))
    check_softmax(batch, *batch.softmax_problem())


def test_lengths_are_clamped():
    batch = Batch(6, 4, [(6, 4), (0, 4), (6, 0)])
    wild = torch.tensor([[2**40, -1, 7], [5, 2**32, -(2**32) + 1]], device=DEVICE)
    for run, problem in [
        (run_softmax, batch.softmax_problem()),
        (run_fused, batch.fused_problem(width=8, key_width=8)),
    ]:
        torch.testing.assert_close(
            run(*problem, wild), run(*problem, batch.lengths), rtol=0, atol=0
        )


def test_minus_infinity_masks_an_affinity():
    batch = Batch(19, 300, [(19, 300)])
    [affinity], grads = batch.softmax_problem()
    affinity[0, :9, :270] = -torch.inf  # Whole tiles, and the first of their rows and columns.
    affinity[0, 12, 280] = -torch.inf
    check_softmax(batch, [affinity], grads)


def test_a_column_of_minus_infinity_gets_no_weight():
    batch = Batch(5, 3, [(5, 3)])
    [affinity], grads = batch.softmax_problem()
    affinity[0, :, 1] = -torch.inf
    for result in run_softmax([affinity], grads, batch.lengths):
        assert result.isfinite().all()
        assert not result[0, :, 1].any()


def test_large_affinities_do_not_overflow():
    batch = Batch(70, 9, [(70, 9)], torch.float16)
    (*values, context_keys, question_keys), _ = batch.fused_problem(width=8, key_width=8)
    inputs = [*values, 300 * context_keys, 300 * question_keys]  # Their products exceed float16.
    expected = reference.coattention(*(x.double() for x in inputs), *batch.lengths)
    for ours, truth in zip(gpu.forward(*inputs, *batch.lengths)[:2], expected, strict=True):
        torch.testing.assert_close(ours, truth.half(), rtol=0, atol=1e-2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # The interpreter's NumPy meets NaN.
def test_nan_in_a_real_token_stays_out_of_padding_and_other_rows():
    batch = Batch(9, 5, [(6, 3), (9, 5)])
    for run, (inputs, grads), masks in [
        (run_softmax, batch.softmax_problem(), [batch.pairs] * 3),
        (
            run_fused,
            batch.fused_problem(8, 8),
            [batch.context] * 2 + [batch.context, batch.question] * 2,
        ),
    ]:
        inputs[-1][0, 0, 0] = torch.nan
        for result, mask in zip(run(inputs, grads, batch.lengths), masks, strict=True):
            assert result[0].isnan().any()
            assert result[1].isfinite().all()
            assert not result.masked_select(~mask).any()


@needs_gpu
@every_dtype
@pytest.mark.parametrize(("rows", "n", "m"), [(600, 141, 30), (2, 4000, 20), (40, 300, 150)])
def test_real_sizes_are_right_and_repeat_exactly(rows, n, m, dtype):
    lengths = torch.stack([torch.randint(n + 1, (rows,)), torch.randint(m + 1, (rows,))], 1)
    batch = Batch(n, m, lengths.tolist(), dtype)
    for check, run, problem in [
        (check_softmax, run_softmax, batch.softmax_problem()),
        (check_fused, run_fused, batch.fused_problem(width=200, key_width=200)),
    ]:
        check(batch, *problem)
        first = run(*problem, batch.lengths)
        for _ in range(10):
            torch.testing.assert_close(run(*problem, batch.lengths), first, rtol=0, atol=0)


@needs_gpu
def test_batch_beyond_the_limit_of_a_grids_second_axis():
    batch = Batch(3, 2, [(3, 2)] * 70_000, torch.float16)
    check_softmax(batch, *batch.softmax_problem())
    check_fused(batch, *batch.fused_problem(width=64, key_width=128))


@needs_gpu
def test_offsets_beyond_32_bits():
    if torch.cuda.mem_get_info()[0] < 30 * 2**30:
        pytest.skip("needs 30 GiB of GPU memory")
    batch = Batch(512, 8, [(500, 7)], torch.float16)
    inputs, grads = batch.fused_problem(width=200, key_width=8)
    rows = 2**31 // (512 * 200) + 2
    inputs, grads, lengths = (
        [x.repeat_interleave(rows, 0) for x in group] for group in (inputs, grads, batch.lengths)
    )
    for result in run_fused(inputs, grads, lengths):
        assert torch.equal(result[-1], result[0])
