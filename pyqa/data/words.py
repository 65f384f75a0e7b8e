"""Splitting text into words, numbers and punctuation marks, with their offsets."""

from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

Integers = NDArray[np.int64]

# Scripts written without spaces are read a character at a time.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\w--[{_UNSPACED}]]"
_WORD = regex.compile(
    rf"""(
        [A-Za-z]++(?!\w)  # most words; only quicker than the next line
      | {_LETTER}++ (?: (?<=\d) [.,] \d {_LETTER}*+ )*+  # a word, or a number such as 1,000.5
      | (?![\s\u200b\ufeff]) \X  # anything else that is visible, with its accents
    )""",
    regex.VERBOSE | regex.VERSION1,
)

SHAPE_COUNT = 6


class Words(NamedTuple):
    """`text[starts[i]:ends[i]] == spellings[i]`"""

    spellings: list[str]
    starts: Integers
    ends: Integers


def find_words(text: str) -> list[str]:
    """The spellings that `split_words` gives, without the cost of their offsets."""
    return _WORD.findall(text)


def split_words(text: str) -> Words:
    parts = _WORD.split(text)  # gap, word, gap, ..., word, gap
    bounds = np.fromiter(map(len, parts), np.int64, len(parts)).cumsum()
    return Words(parts[1::2], bounds[:-1:2], bounds[1::2])


def shape_bits(word: str) -> int:
    """Flags: capitalised, all capitals, has a digit, year-like, punctuation, sentence end."""
    if word.isalpha():
        return word[0].isupper() | (len(word) > 1 and word.isupper()) << 1
    if not word[0].isalnum():
        return 1 << 4 | (word in ".?!。？！") << 5
    is_year = len(word) == 4 and word.isdecimal() and word[0] in "12"
    has_digit = any(map(str.isdigit, word))
    return word[0].isupper() | word.isupper() << 1 | has_digit << 2 | is_year << 3
