import pytest
import torch
from accuracy import DTYPES, assert_accurate, quick, random_lengths, seeds, sequences, widths
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from pyqa_kernels import LSTM
from pyqa_kernels.ops.lstm import gpu, reference


@pytest.mark.parametrize("dtype", DTYPES)
@quick
@given(seeds, st.sampled_from([1, 2, 7, 101]), st.integers(1, 9), widths, widths, st.booleans())
def test_matches_float64(instruction_set, dtype, seed, batch, steps, width, hidden, both):
    torch.manual_seed(seed)
    lstm, lengths = LSTM(width, hidden, both), random_lengths(batch, steps)
    x = sequences(lengths, steps, width)
    assert_accurate(lambda x, backend: lstm(x, lengths, backend=backend), [x], dtype, lstm)


@pytest.mark.parametrize("threads", [1, 3, 4])
@pytest.mark.parametrize("dtype", [*DTYPES, torch.float16])
def test_long_rows_on_any_number_of_threads(threads, dtype, use_threads):
    use_threads(threads)
    torch.manual_seed(0)
    lstm, lengths = LSTM(9, 20, True), random_lengths(5, 150)
    x = sequences(lengths, 150, 9)
    assert_accurate(lambda x, backend: lstm(x, lengths, backend=backend), [x], dtype, lstm)


@pytest.mark.parametrize("both", [False, True])
def test_loads_and_equals_packed_torch_lstm(both):
    torch.manual_seed(0)
    stock, lstm = torch.nn.LSTM(5, 7, batch_first=True, bidirectional=both), LSTM(5, 7, both)
    lstm.load_state_dict(stock.state_dict())
    x, lengths = torch.randn(3, 6, 5), [4, 6, 1]
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    expected, _ = pad_packed_sequence(stock(packed)[0], batch_first=True)
    for backend in ("native", "reference"):
        torch.testing.assert_close(lstm(x, lengths, backend=backend), expected)


@pytest.mark.parametrize("both", [False, True])
def test_the_cudnn_form_matches_float64(both, device):
    torch.manual_seed(0)
    lstm, lengths = LSTM(6, 9, both).to(device), random_lengths(6, 11).to(device)

    def op(x, backend):
        return (reference if backend else gpu).lstm(x, lengths, list(lstm.parameters()))

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert_accurate(op, [sequences(lengths.cpu(), 11, 6).to(device)], torch.float32, lstm)


def test_saturated_gates_stay_finite(instruction_set):
    torch.manual_seed(0)
    lstm = LSTM(4, 4, True)
    x = torch.randn(2, 5, 4) * 1e6
    torch.testing.assert_close(lstm(x, [5, 3]), lstm(x, [5, 3], backend="reference"))


@pytest.mark.parametrize("shape", [(0, 3, 4), (2, 0, 4)])
def test_empty_batches(shape):
    lstm = LSTM(4, 5, True)
    output = lstm(torch.zeros(shape, requires_grad=True), [0] * shape[0])
    output.sum().backward()
    assert output.shape == (*shape[:2], 10)
    assert all((weight.grad == 0).all() for weight in lstm.parameters())


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_infinite_input_only_saturates_gates(instruction_set, dtype):
    torch.manual_seed(0)
    x = torch.randn(1, 3, 4).to(dtype)
    x[0, 1, 2] = torch.inf
    output = LSTM(4, 5)(x.requires_grad_(), [3])
    assert output.isfinite().all()
    assert torch.autograd.grad(output.sum(), x)[0].isfinite().all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("dtype", [*DTYPES, torch.float16])
def test_a_gpu_runs_cudnn_on_weights_in_place(dtype, recwarn):
    x = torch.randn(2, 5, 16, device="cuda", dtype=dtype)
    with torch.profiler.profile() as profile:
        LSTM(16, 16, True).cuda()(x, [5, 3])
    assert "aten::_cudnn_rnn" in {event.key for event in profile.key_averages()}
    assert not [warning for warning in recwarn if "contiguous chunk" in str(warning.message)]
