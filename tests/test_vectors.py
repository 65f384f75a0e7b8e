import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyqa.errors import PyqaError
from pyqa.nn.vectors import LINES_PER_BLOCK, read_vectors


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "words.vec"

    def read(content):
        path.write_bytes(content)
        words, vectors = read_vectors(path)
        assert vectors.dtype == np.float32
        assert vectors.flags.writeable
        return list(zip(words, vectors.tolist(), strict=True))

    return read


@pytest.mark.parametrize(
    "content",
    [
        b"cat 1 2 3\n7 4 5 6",
        b"2 3\ncat 1 2 3 \n7 4 5 6 \n",
        b"\xef\xbb\xbf2 3\r\ncat 1.0 2e0 +3\r\n\r\n7 4 5 6\r\n",
        b"cat 1 2 3\r7 4 5 6\r",
        b"cat\t1\t2\t3\n7\t4  5 6\n",
        b"cat 1 2 3\ncat 0 0 0\n7 4 5 6\n",
        gzip.compress(b"cat 1 2 3\n7 4 5 6\n", mtime=0),
    ],
)
def test_forms_of_one_file(read, content):
    assert read(content) == [("cat", [1, 2, 3]), ("7", [4, 5, 6])]


@pytest.mark.parametrize(
    "word", ["a b", ". . .", "\xa0", "\x85", "a\u2028b", "#", '"', "nan", "北京"]
)
def test_odd_words(read, word):
    assert read(f"{word} 4 5 6\ncat 1 2 3\n".encode())[0] == (word, [4, 5, 6])


def test_a_shortened_file_is_read_with_a_warning(read, caplog):
    assert len(read(b"9 2\ncat 1 2\n")) == 1
    assert "counts 9 words, but 1 follow" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n", "the file is empty"),
        (b"2 3\n", "no vectors follow"),
        (b"cat,1,2\n", "line 1: expected a word, then numbers"),
        (b"cat 1 2\n\ndog 1\n", "line 3: expected 2 numbers after the word, found 1"),
        (b"cat 1 2\ndog 1 2 3\n", "line 2: expected 2 numbers after the word, found 3"),
        (b"cat 1 2\ndog 1 2,5\n", "line 2: '2,5' is not a number"),
        (b"cat 1 2\ndog 1 nan\n", "line 2: a value is NaN or infinite"),
        (b"a b 1 1e99\n", "line 1: a value is NaN or infinite"),
        (b"1 2\ncat " + np.float32([1, 2]).tobytes(), "line 2 is not UTF-8 text; binary"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "line 1 is not UTF-8 text; binary"),
        (b"cat 1\n" * LINES_PER_BLOCK + b"dog\n", f"line {LINES_PER_BLOCK + 1}: expected 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_file_line_and_cause(read, content, message):
    with pytest.raises(PyqaError, match=rf"words\.vec: {message}"):
        read(content)


WORDS = st.lists(st.text("aé#\xa0", min_size=1, max_size=3), min_size=1, max_size=2).map(" ".join)
ROWS = st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=3, max_size=3)


@given(st.dictionaries(WORDS, ROWS, min_size=1, max_size=5))
def test_written_vectors_come_back_exactly(read, table):
    text = "".join(f"{word} {' '.join(map(repr, row))}\n" for word, row in table.items())
    assert read(text.encode()) == list(table.items())


@given(
    st.lists(st.sampled_from([b"a", b"1", b"2", b".", b" ", b" 1", b"\n", b"\r", b"\0", b"\xff"]))
)
def test_any_bytes_give_vectors_or_a_clear_error(read, pieces):
    with suppress(PyqaError):
        assert read(b"".join(pieces))
