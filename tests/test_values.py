from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyqa.text.corpus import Corpus
from pyqa.text.values import value_offsets

WHOLE = [
    *(".5", "–3.5", "-$4.99", "$-3", "US$5", "12%", "€1,200.50", "3,50€", "-3,5%", "21°C", "±0.2"),
    *("1.5e-3", "1e+5", "3/4", "10:30", "1\u202f250\u202f500", "85 000"),
    *("ada.l+x@mail.example.co.uk", "o'neil@b.org", "https://a.io/x?y=1&z=2#f", "www.b.com/a_(b)"),
    *("example.com/help", "~/.config/a-b/c.toml", "C:\\Users\\x", "notes.txt", "--dry-run"),
    *("INV-2025-0417", "INV/17/A", "2025-04-03T10:22:01Z", "v1.2.3", "COVID-19", "db-01", "C++"),
    *("O'Brien", "d’Arc", "Smith-Jones", "AT&T", "10.0.0.5", "00:1A:2b:3c:4D:5e", "555-1234"),
    *("(555) 123-4567", "+44 20 7946 0958", "0161 496 0000", "GB29 NWBK 6016 1331 9268 19"),
    *("https://a.io/m/@51.5,-0.1,9z", "http://a.io/?i[0]=1,2", "HTTP://A.IO/X", "Example.com/help"),
    *("2001:db8::ff00:42", "src/main/app.py", "555 123 4567", "10:30+02:00", "UTC+2", "1,0825"),
    *("Ki-moon", "al-Farabi"),
]


def units(text):
    starts, ends = value_offsets(Corpus([], [text]))
    return [text[start:end] for start, end in dict.fromkeys(zip(starts, ends, strict=True))]


@pytest.mark.parametrize("frame", ["{}", "It is {}.", "Use ({}), then", "a: {}\nb: 2", '"{}" or'])
def test_a_value_is_never_cut(frame):
    assert [value for value in WHOLE if value not in units(frame.format(value))] == []


@pytest.mark.parametrize(
    "parts",
    [
        "9:00 - 17:00",
        "9am - 5pm",
        "Mon - Fri",
        "1914 - 1918",
        "$10 - $20",
        "30 - day",
        "well - known",
        "$5 / month",
        "Total : $5",
        "Ada ' s",
        "10.0.0.5 : 5432",
        "North , 980 , -3",
        "* * -3.5 * *",
        "' -3.5 '",
        "Oslo - based",
        "and / or",
        "http://a.io/x , 12",
    ],
)
def test_ranges_labels_and_cells_keep_their_parts(parts):
    assert units(parts.replace(" ", "")) == parts.split()


@pytest.mark.parametrize(
    "row", ["00123|2025-04-03", "0123|2025-04-03", "020 7946 0958|24|hours", "001|1200|3400|560"]
)
def test_a_phone_number_takes_in_no_neighbours(row):
    assert units(row.replace("|", " ")) == row.split("|")


@given(st.lists(st.text("aZ10.,-–'@/:$% \n\u0301\xad北") | st.sampled_from(WHOLE), max_size=5))
def test_values_hold_their_words_and_never_overlap_or_leave_their_text(texts):
    corpus = Corpus([], texts)
    starts, ends = value_offsets(corpus)
    assert (starts <= corpus.starts).all() and (ends >= corpus.ends).all()
    for text, first, length in zip(texts, *corpus.passages, strict=True):
        own = slice(first, first + length)
        alone = value_offsets(Corpus([], [text]))
        assert (starts[own] == alone[0]).all() and (ends[own] == alone[1]).all()
        bounds = [x for pair in dict.fromkeys(zip(*alone, strict=True)) for x in pair]
        assert bounds == sorted(bounds)


@given(st.lists(st.text("aZ10.,-@/:$ \r\n\u0301\xad北。") | st.sampled_from(WHOLE)).map(" ".join))
def test_cutting_a_long_text_into_blocks_changes_no_word_or_value(text):
    def found():
        corpus = Corpus([], [text])
        arrays = corpus.words, corpus.starts, corpus.ends, *value_offsets(corpus)
        return corpus.spellings, corpus.gaps, [array.tolist() for array in arrays]

    with mock.patch("pyqa.text.words._BLOCK_CHARACTERS", 1):
        in_blocks = found()
    assert in_blocks == found()
