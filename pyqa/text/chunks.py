"""Cutting a stream of questions into amounts that are answered at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_CHUNK_CHARACTERS = 4_000_000  # Bounds memory, and still finds batches of similar length.
_CHARACTERS_PER_DOCUMENT = 100


def chunked(
    items: Iterable[T], texts_of: Callable[[T], tuple[str, Sequence[str]]], shares: int = 1
) -> Iterator[list[T]]:
    """`texts_of` gives an item's question and documents. A chunk is enough for `shares` readers."""
    chunk, characters = [], 0
    for item in items:
        chunk.append(item)
        question, documents = texts_of(item)
        characters += (
            len(question) + sum(map(len, documents)) + _CHARACTERS_PER_DOCUMENT * len(documents)
        )
        if characters >= _CHUNK_CHARACTERS * shares:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
