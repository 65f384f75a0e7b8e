"""Finding a gold answer in its passage, when the file's offset may be wrong."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from pyqa.datasets.examples import Label

_QUOTES = {quote: f"[{kind}]" for kind in ("'‘’", '"“”') for quote in kind}
_WITHIN_WORD = re.compile(r"(?<=\w)\w|(?<=\d[.,])\d|(?<=\d)[.,]\d")
_LONGEST_RETYPED = 1000


def place_label(context: str, text: str, start: int | None) -> Label | None:
    """Finds the occurrence of `text` nearest to `start` (the earlier on a tie), or returns None.

    White space around the text is dropped: no token holds it, and the metrics ignore it.
    """
    trimmed = text.strip()
    if start is None:
        first = max(find_whole(context, trimmed), context.find(trimmed))
        return Label(trimmed, first) if first >= 0 else None
    expected = max(0, start + len(text) - len(text.lstrip()))
    if context.startswith(trimmed, expected):
        return Label(trimmed, expected)
    for offset in _in_code_points(context, expected):
        if context.startswith(trimmed, offset):
            return Label(trimmed, offset)
    expected = min(expected, len(context))
    nearest = context.rfind(trimmed, 0, expected + len(trimmed)), context.find(trimmed, expected)
    found = [offset for offset in nearest if offset >= 0]
    return Label(trimmed, min(found, key=lambda offset: abs(offset - expected))) if found else None


def _in_code_points(context: str, offset: int) -> Iterator[int]:
    """Yields the offset converted from UTF-16 units, bytes, or a count of \\r\\n as one.

    Such errors grow along a text, until the nearest occurrence is no longer the intended one.
    """
    head = context[: 2 * offset]
    if head.isascii() and "\r" not in head:
        return
    for text in dict.fromkeys([head, head.replace("\r\n", "\n")]):
        for encoding, size in (("utf-32-le", 4), ("utf-16-le", 2), ("utf-8", 1)):
            with suppress(UnicodeError):
                at = len(text.encode(encoding)[: size * offset].decode(encoding))
                if text is not head:
                    for line_end in re.finditer("\r\n", head):
                        at += line_end.start() < at
                yield at


def find_whole(context: str, text: str) -> int:
    """Finds the first occurrence that is not part of a longer word or number, or returns -1."""
    at = context.find(text)
    while at >= 0 and any(_WITHIN_WORD.match(context, end) for end in (at, at + len(text))):
        at = context.find(text, at + len(text))
    return at


def place_retyped_label(context: str, text: str, start: int | None) -> Label | None:
    """Like `place_label`, but ignores differences in white space, quotes and accent encoding."""
    if len(text) > _LONGEST_RETYPED:
        return None
    forms = (unicodedata.normalize(form, text).split() for form in ("NFC", "NFD"))
    pattern = "|".join(
        r"\s+".join("".join(_QUOTES.get(c) or re.escape(c) for c in word) for word in words)
        for words in forms
    )
    found = min(
        re.finditer(pattern, context), key=lambda x: abs(x.start() - (start or 0)), default=None
    )
    return Label(found[0], found.start()) if found else None
