import pytest
import torch
from sizes import SIZES, Size, mask_of, rows
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import pyqa_kernels as K


@pytest.mark.parametrize("size", [*SIZES, Size(1, 140, 256), Size(32, 140, 256)], ids=str)
def test_lstm(race_layer, size, dtype, device):
    """Bidirectional, with half the width each way."""
    lengths, _ = size.lengths(device)
    host_lengths, hidden = lengths.cpu(), size.width // 2
    x = rows(lengths, size.width, dtype)
    stock = torch.nn.LSTM(size.width, hidden, batch_first=True, bidirectional=True)
    stock.to(device, dtype)
    ours = K.LSTM(size.width, hidden, bidirectional=True).to(device)
    ours.load_state_dict(stock.state_dict())

    def packed():
        sequences = pack_padded_sequence(x, host_lengths, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(stock(sequences)[0], batch_first=True)[0]

    functions = {
        "pyqa": (lambda: ours(x, lengths), [x, *ours.parameters()]),
        "padded nn.LSTM": (lambda: stock(x)[0], [x, *stock.parameters()]),
        "packed nn.LSTM": (packed, [x, *stock.parameters()]),
    }
    operations = 2 * int(lengths.sum()) * 8 * hidden * (size.width + hidden)
    is_real = mask_of(lengths)[..., None]
    race_layer("LSTM", size, functions, is_real, operations, inexact=["padded nn.LSTM"])
