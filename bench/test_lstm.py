import pytest
import torch
from sizes import SIZES, Size, mask_of, rows
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import pyqa_kernels as K


def sorted_for_cudnn(lstm):
    """Both directions' matrices, and then their biases."""
    return sorted(lstm.parameters(), key=lambda weight: -weight.ndim)


@pytest.mark.parametrize("size", [*SIZES, Size(1, 140, 256), Size(32, 140, 256)], ids=str)
def test_lstm(race_layer, size, dtype, device, passes):
    """Bidirectional, with half the width each way. The peers get their input time first, their
    faster layout, for free."""
    lengths, _ = size.lengths(device)
    host_lengths, hidden = lengths.cpu(), size.width // 2
    x = rows(lengths, size.width, dtype)
    time_first = x.detach().transpose(0, 1).contiguous().transpose(0, 1).requires_grad_()
    stock = torch.nn.LSTM(size.width, hidden, bidirectional=True).to(device, dtype)
    stock.train(passes != "forward")
    if device == "cuda":  # flatten_parameters() skips bfloat16, and cuDNN would then copy per call.
        weights = torch.nn.utils.parameters_to_vector(sorted_for_cudnn(stock))
        torch.nn.utils.vector_to_parameters(weights.detach(), sorted_for_cudnn(stock))
    ours = K.LSTM(size.width, hidden, bidirectional=True).to(device)
    ours.load_state_dict(stock.state_dict())

    def padded():
        return stock(time_first.transpose(0, 1))[0].transpose(0, 1)

    def packed():
        sequences = pack_padded_sequence(x, host_lengths, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(stock(sequences)[0], batch_first=True)[0]

    functions = {
        "pyqa": (lambda: ours(x, lengths), [x, *ours.parameters()]),
        "padded nn.LSTM": (padded, [time_first, *stock.parameters()]),
        "packed nn.LSTM": (packed, [x, *stock.parameters()]),
    }
    operations = 2 * int(lengths.sum()) * 8 * hidden * (size.width + hidden)
    is_real = mask_of(lengths)[..., None]
    race_layer("LSTM", size, functions, is_real, operations, inexact=["padded nn.LSTM"])
