"""Splitting text into words, numbers and punctuation marks, with their offsets."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from pyqa.errors import QuestionError, stop_if_unwanted
from pyqa.io.limits import MOST_QUESTION_CHARACTERS, MOST_QUESTION_WORDS

Integers = NDArray[np.int64]

# Scripts written without spaces are read a character at a time.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LETTER = rf"[\w--[{_UNSPACED}]]"
_JOINER = r"\xad\u2060"  # invisible within a word
# 1,000.5 and 3,50 are numbers, but the commas of North,980,1015 separate cells.
NUMBER_WITH_COMMAS = r"""(?:
    (?= [A-Za-z]{0,4} [\d.]{1,40} ,\d ) (?! [QH][1-4], )
    (?: (?<! [\w%] , \p{Sc}? )
      | (?<=\p{Sc}) (?= [\d,]{5,20} \.\d\d )  # a price in a row
      | (?<=\p{Ll},) (?= [\d,]{5,20} \ \p{Ll} )  # a sentence that lacks a space
    )
    [A-Za-z]{0,4}
    (?: \d{1,3} (?:,\d{2,3}){0,8} ,\d{3} (?:\.\d++)?
      | \d{1,6} ,\d{1,2}
      | \d{1,3} (?:\.\d{3}){1,8} ,\d{1,3}
      | \d{1,2} , (?! (?:19|20)\d\d\b ) \d{4,12}
    )
    (?! \.?\d | ,\w )
)"""
_WORD = regex.compile(
    rf"""(
        [A-Za-z]++(?![\w{_JOINER}])  # most words; only quicker than the next line
      | {NUMBER_WITH_COMMAS} {LETTER}*+
      | {LETTER}++ (?: (?: [{_JOINER}]++ | (?<=\d) \. (?=\d) ) {LETTER}++ )*+
      | \p{{Regional_Indicator}}{{1,2}}  # a flag; \X would count all the flags before it
      | (?![\s\p{{Cf}}]) \X  # anything else that is visible, with its accents
    )""",
    regex.VERBOSE | regex.VERSION1,
)

_BLOCK_CHARACTERS = 20_000
_CUT = regex.compile(r"[a-z.](?=\s)|\w(?=[\r\n])|。(?=\p{L})")
_LINE_BREAK = regex.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")

SHAPE_COUNT, PUNCTUATION_FLAG, SENTENCE_END_FLAG = 6, 4, 5


class Gap:
    """The kinds of white space between two words. Plain integers, as NumPy is slow with enums."""

    SPACE = 0
    NONE = 1
    WIDE = 2  # a tab, or several spaces
    WRAP = 3  # a line break in wrapped text; only `layout_codes` tells it from LINE
    LINE = 4
    PARAGRAPH = 5  # an empty line


GAP_COUNT = 6


class Words(NamedTuple):
    """A text's words and their offsets: `text[starts[i]:ends[i]] == spellings[i]`."""

    spellings: list[str]
    starts: Integers
    ends: Integers
    gaps: bytes  # the `Gap` before each


def without_shouting(question: str) -> str:
    """Lower-cases a question typed all in capitals, whose case tells nothing."""
    return question.lower() if question.isupper() else question


def split_questions(questions: Iterable[str]) -> Iterator[list[str]]:
    """Each question's words, without the cost of their offsets."""
    for index, question in enumerate(questions):
        if len(question) > MOST_QUESTION_CHARACTERS:
            limit = f"the limit is {MOST_QUESTION_CHARACTERS:,}"
            raise QuestionError(
                index, f"the question has {len(question):,} characters, and {limit}"
            )
        words = _WORD.findall(without_shouting(question), concurrent=False)
        if not words:
            raise QuestionError(index, "the question is empty")
        if len(words) > MOST_QUESTION_WORDS:
            limit = f"the limit is {MOST_QUESTION_WORDS:,}"
            raise QuestionError(index, f"the question has {len(words):,} words, and {limit}")
        yield words


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def blocks_of(text: str) -> Iterator[tuple[int, str]]:
    """Yields stretches of the text with their offsets, cut between words and values.

    One pass over a long text would hold the GIL for seconds, and could not be stopped."""
    start = 0
    while len(text) - start > _BLOCK_CHARACTERS and (
        cut := _CUT.search(text, start + _BLOCK_CHARACTERS)
    ):
        yield start, text[start : (start := cut.end())]
        stop_if_unwanted()
    yield start, text[start:]


def split_words(text: str) -> Words:
    parts = _WORD.split(text, concurrent=False)  # gap, word, gap, ..., word, gap
    bounds = np.fromiter(map(len, parts), np.int64, len(parts)).cumsum()
    return Words(
        parts[1::2], bounds[:-1:2], bounds[1::2], bytes(map(_GAPS.__getitem__, parts[:-1:2]))
    )


def _gap_kind(gap: str) -> int:
    if breaks := len(_LINE_BREAK.findall(gap)):
        return Gap.LINE if breaks == 1 else Gap.PARAGRAPH
    spaces = sum(map(str.isspace, gap))
    return Gap.WIDE if spaces > 1 or "\t" in gap else Gap.SPACE if spaces else Gap.NONE


class _GapKinds(dict[str, int]):
    """Holds the usual gaps' kinds, and works out any other's."""

    __missing__ = staticmethod(_gap_kind)


_USUAL_GAPS = "\t", "\n", "\n\n", "\r\n", "\r\n\r\n", *(" " * count for count in range(20))
_GAPS = _GapKinds({gap: _gap_kind(gap) for gap in _USUAL_GAPS})


def shape_bits(word: str) -> int:
    """Flags: capitalised, all capitals, has a digit, year-like, punctuation, sentence end."""
    if word.isalpha():
        return word[0].isupper() | (len(word) > 1 and word.isupper()) << 1
    if not word[0].isalnum():
        return 1 << PUNCTUATION_FLAG | (word in ".?!。？！") << SENTENCE_END_FLAG
    is_year = len(word) == 4 and word.isdecimal() and word[0] in "12"
    has_digit = any(map(str.isdigit, word))
    return word[0].isupper() | word.isupper() << 1 | has_digit << 2 | is_year << 3
