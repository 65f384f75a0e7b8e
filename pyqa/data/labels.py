"""Placing a gold answer in its passage, when the file's offset may be wrong."""

from pyqa.data.examples import Label


def place_label(context: str, text: str, start: int | None) -> Label | None:
    """The occurrence of `text` nearest to `start` (the earlier on a tie), or None if it is absent.

    White space around the text is dropped: no token holds it, and the metrics ignore it.
    """
    trimmed = text.strip()
    expected = max(0, min((start or 0) + len(text) - len(text.lstrip()), len(context)))
    after = context.find(trimmed, expected)
    if after == expected:
        return Label(trimmed, after)
    before = context.rfind(trimmed, 0, expected + len(trimmed))
    found = [offset for offset in (before, after) if offset >= 0]
    return Label(trimmed, min(found, key=lambda offset: abs(offset - expected))) if found else None
