"""Finding the sentence or line around a span."""

import regex

_REACH = 600  # characters searched on each side
_BREAK = regex.compile(
    r"""
        (?<! \b\p{Lu} | \b(?:Mr|Mrs|Ms|Dr|St|No|Fig|vs|al) ) [.?!] ['"’”)\]]* (?= \s+ [^\s\p{Ll}] )
      | [。？！]
      | (?= \r?\n [^\S\n]* \n )  # the end of a paragraph
      | (?= \r?\n \P{Ll} ) (?<! [^\n]{35} )  # or of a line too short to have been wrapped
      | (?= \r?\n [^\S\n]* (?: [-*•|] | [^\n:.]{1,30} : ) )  # or before an item or a field
    """,
    regex.VERBOSE,
)


def sentence_around(text: str, start: int, end: int) -> tuple[int, int]:
    """The offsets of the sentences that `text[start:end]` lies in, without space around them."""
    first, last = max(0, start - _REACH), min(len(text), end + _REACH)
    for mark in _BREAK.finditer(text, first, last):
        if mark.end() <= start:
            first = mark.end()
        elif mark.end() >= end:
            last = mark.end()
            break
    return start - len(text[first:start].lstrip()), end + len(text[end:last].rstrip())
