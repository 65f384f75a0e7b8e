import pytest
import torch
from accuracy import quick, random_lengths, seeds
from hypothesis import given
from hypothesis import strategies as st

import pyqa_kernels as K


def inputs(n, m):
    keys, passage_of = torch.randint(6, (20, 2), dtype=torch.int32), torch.randint(3, (5,))
    passages, questions = torch.randint(20, (3, n)), torch.randint(20, (5, m))
    return [keys, passages, passage_of, questions, random_lengths(5, n), random_lengths(5, m)]


@quick
@given(seeds, st.sampled_from([1, 16, 37]), st.sampled_from([1, 4, 200]))
def test_follows_its_reference(instruction_set, seed, n, m):
    torch.manual_seed(seed)
    given = inputs(n, m)
    torch.testing.assert_close(K.word_matches(*given), K.word_matches(*given, backend="reference"))


@pytest.mark.parametrize("position", range(1, 6))
def test_numbers_out_of_range_are_refused(position):
    given = inputs(4, 4)
    given[position] += 100
    with pytest.raises(ValueError):
        K.word_matches(*given)
