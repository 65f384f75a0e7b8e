import torch
from accuracy import quick, random_lengths, seeds, widths
from hypothesis import given

import pyqa_kernels as K


@quick
@given(seeds, widths)
def test_follows_its_reference(instruction_set, seed, n):
    torch.manual_seed(seed)
    scores, lengths = 10 * torch.randn(4, 3, n), random_lengths(4, n).clamp(min=1)
    expected = K.span_logits(scores, lengths, backend="reference")
    torch.testing.assert_close(K.span_logits(scores, lengths), expected, atol=1e-4, rtol=1e-5)
