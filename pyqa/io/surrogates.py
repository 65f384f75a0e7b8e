"""Half characters, which a Python string can hold and UTF-8 cannot."""

from pyqa.errors import PyqaError


def whole_characters(text: str, name: str = "it") -> str:
    """Refuses them. JSON's escapes can write half of an emoji."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise PyqaError(
            f"{name} has half a character (a lone surrogate) at offset {error.start}"
        ) from None
    return text


def encodable(text: str) -> str:
    """Replaces them. They also stand for the bytes of a file's name that are not UTF-8."""
    return text.encode(errors="replace").decode()
