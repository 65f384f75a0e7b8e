"""Splitting text into words, numbers and punctuation marks, with their offsets."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from pyqa.data.limits import MOST_QUESTION_CHARACTERS, MOST_QUESTION_WORDS
from pyqa.errors import QuestionError

Integers = NDArray[np.int64]

# Scripts written without spaces are read a character at a time.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\w--[{_UNSPACED}]]"
_JOINER = r"\xad\u2060"  # invisible within a word
_WORD = regex.compile(
    rf"""(
        [A-Za-z]++(?![\w{_JOINER}])  # most words; only quicker than the next line
      | {_LETTER}++ (?: (?: [{_JOINER}]++ | (?<=\d) [.,] (?=\d) ) {_LETTER}++ )*+  # or 1,000.5
      | \p{{Regional_Indicator}}{{1,2}}  # a flag; \X would count all the flags before it
      | (?![\s\p{{Cf}}]) \X  # anything else that is visible, with its accents
    )""",
    regex.VERBOSE | regex.VERSION1,
)

SHAPE_COUNT, PUNCTUATION_FLAG = 6, 4


class Words(NamedTuple):
    """`text[starts[i]:ends[i]] == spellings[i]`"""

    spellings: list[str]
    starts: Integers
    ends: Integers


def without_shouting(question: str) -> str:
    """Capitals throughout say as little about names as no capitals do."""
    return question.lower() if question.isupper() else question


def split_questions(questions: Iterable[str]) -> Iterator[list[str]]:
    """Each question's words, without the cost of their offsets."""
    for index, question in enumerate(questions):
        if len(question) > MOST_QUESTION_CHARACTERS:
            limit = f"the limit is {MOST_QUESTION_CHARACTERS:,}"
            raise QuestionError(
                index, f"the question has {len(question):,} characters, and {limit}"
            )
        words = _WORD.findall(without_shouting(question))
        if not words:
            raise QuestionError(index, "the question is empty")
        if len(words) > MOST_QUESTION_WORDS:
            limit = f"the limit is {MOST_QUESTION_WORDS:,}"
            raise QuestionError(index, f"the question has {len(words):,} words, and {limit}")
        yield words


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def split_words(text: str) -> Words:
    parts = _WORD.split(text)  # gap, word, gap, ..., word, gap
    bounds = np.fromiter(map(len, parts), np.int64, len(parts)).cumsum()
    return Words(parts[1::2], bounds[:-1:2], bounds[1::2])


def shape_bits(word: str) -> int:
    """Flags: capitalised, all capitals, has a digit, year-like, punctuation, sentence end."""
    if word.isalpha():
        return word[0].isupper() | (len(word) > 1 and word.isupper()) << 1
    if not word[0].isalnum():
        return 1 << PUNCTUATION_FLAG | (word in ".?!。？！") << 5
    is_year = len(word) == 4 and word.isdecimal() and word[0] in "12"
    has_digit = any(map(str.isdigit, word))
    return word[0].isupper() | word.isupper() << 1 | has_digit << 2 | is_year << 3
