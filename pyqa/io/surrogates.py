"""Handles lone surrogates: half characters, which a Python string can hold and UTF-8 cannot."""

from pyqa.errors import PyqaError


def whole_characters(text: str, name: str = "it") -> str:
    """Returns the text, or raises an error if it has a lone surrogate, as JSON escapes allow."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise PyqaError(
            f"{name} has half a character (a lone surrogate) at offset {error.start}"
        ) from None
    return text


def encodable(text: str) -> str:
    """Replaces lone surrogates with "?". Python puts them in file names that are not UTF-8."""
    return text.encode(errors="replace").decode()
