import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from pyqa.errors import PyqaError
from pyqa.text.sentences import sentence_around
from pyqa.text.windows import Windowing
from pyqa.text.words import shape_bits, split_words

tricky = st.text("aZ1.,-' \r\n\u0301\u200d\ufeff🎉北é\ud800")


@given(st.text() | tricky)
def test_words_are_slices_that_leave_out_only_space(text):
    spellings, starts, ends, _ = split_words(text)
    assert [text[start:end] for start, end in zip(starts, ends, strict=True)] == spellings

    gaps = (text[end:start] for end, start in zip([0, *ends], [*starts, None], strict=True))
    assert regex.fullmatch(r"[\s\p{Cf}]*", "".join(gaps))
    assert all(0 <= shape_bits(word) < 64 for word in spellings)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It rained (in Oslo), again.", "It rained ( in Oslo ) , again ."),
        ("$1,000.50 in the 1990s, 3.", "$ 1,000.50 in the 1990s , 3 ."),
        ("3,50 or 1,20,000 or 1.200,50", "3,50 or 1,20,000 or 1.200,50"),
        ("North,980,105 1240,1385 4.50,12,7", "North , 980 , 105 1240 , 1385 4.50 , 12 , 7"),
        ("1,0825 3,14159 EURO1,000 busy,1,500 came", "1,0825 3,14159 EURO1,000 busy , 1,500 came"),
        ("Nut,$1,200.00 2024,100 Q1,500 5,2024", "Nut , $ 1,200.00 2024 , 100 Q1 , 500 5 , 2024"),
        ("Rene\u0301 met Ada's", "Rene\u0301 met Ada ' s"),
        ("co\xadoperate \u200enow", "co\xadoperate now"),
        ("会议在Oslo举行。", "会 议 在 Oslo 举 行 。"),
        ("\ufeffhi👩‍💻🇳🇴", "hi 👩‍💻 🇳🇴"),
    ],
)
def test_splits(text, words):
    assert split_words(text).spellings == words.split()


@given(st.integers(0, 3000), st.integers(1, 400), st.floats(0, 0.99))
def test_windows_own_each_word_once_with_context_on_both_sides(length, size, share):
    overlap = int(share * size)
    windows = Windowing(size, overlap).cut(length)
    assert [i for w in windows for i in range(w.own_start, w.own_end)] == list(range(length))
    for start, end, own_start, own_end in windows:
        assert 0 <= start < end <= min(length, start + size)
        assert own_start - start >= min(overlap // 2, own_start)
        assert end - own_end >= min(overlap // 2, length - own_end)


@pytest.mark.parametrize("overlap", [-50, 100])
def test_windows_that_would_skip_text_or_stand_still_are_refused(overlap):
    with pytest.raises(PyqaError, match="overlap"):
        Windowing(100, overlap)


@pytest.mark.parametrize(
    "marked",
    [
        "Hi there. <Dr. J. Smith met Ada in the U.S. today.> Bye.",
        'He said "Go." <Ada won 3.5 times!> (Bo lost.)',
        "Title\r\n\r\n<Ada won the long race over the hills,\r\ne.g. twice>\n \nEnd",
        "Till: 2\n<Cashier: Ada>\r\nTable: 4",
        "- Bo is to book the hall for the spring fair\n<- Ada is to ask the council for it>\n- x",
        "会议。<Ada在北京。>好。",
        "  <Ada>  ",
    ],
)
def test_finds_the_sentence_around_a_word(marked):
    text = marked.replace("<", "").replace(">", "")
    start = text.index("Ada")
    assert sentence_around(text, start, start + 3) == (marked.index("<"), marked.index(">") - 1)


@given(tricky, st.text("a .", min_size=1), tricky)
def test_a_sentence_holds_its_span(before, span, after):
    text, end = before + span + after, len(before + span)
    first, last = sentence_around(text, len(before), end)
    assert 0 <= first <= len(before) < end <= last <= len(text)


@given(st.integers(1, 300), st.integers(0, 19), st.integers(1, 20))
def test_an_answer_no_longer_than_the_overlap_fits_the_window_that_owns_it(
    length, overlap, longest
):
    for _, end, _, own_end in Windowing(20, overlap, longest).cut(length):
        assert end >= min(length, own_end - 1 + min(longest, overlap + 1))
