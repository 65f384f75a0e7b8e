"""Splits a stream of questions into chunks that are answered together."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
Query = tuple[str, Sequence[str]]  # a question and its documents

_CHUNK_CHARACTERS = 8_000_000  # Bounds memory, yet lets many questions share a text.
_CHARACTERS_PER_DOCUMENT = 100
_PART_CHARACTERS = 400_000
_REREADING_COST = 0.1  # the cost of each question on a text, relative to the text's size


def chunked(
    items: Iterable[T], query_of: Callable[[T], Query], shares: int = 1
) -> Iterator[list[T]]:
    """Groups the items, in order, into lists of about `shares` chunks' worth of text."""
    chunk, characters = [], 0
    for item in items:
        chunk.append(item)
        characters += _size(query_of(item))
        if characters >= _CHUNK_CHARACTERS * shares:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def parts_of(chunk: list[Query]) -> Iterator[list[int]]:
    """Splits a chunk into parts, as lists of positions, so that one can be tokenised while the
    model reads another. Questions on the same documents stay together, to tokenise those once."""
    by_documents: dict[tuple[str, ...], list[int]] = {}
    for position, (_, documents) in enumerate(chunk):
        by_documents.setdefault(tuple(documents), []).append(position)
    part: list[int] = []
    cost = 0.0
    for positions in by_documents.values():
        part += positions
        cost += _size(chunk[positions[0]]) * (1 + _REREADING_COST * len(positions))
        if cost >= _PART_CHARACTERS:
            yield part
            part, cost = [], 0
    if part:
        yield part


def _size(query: Query) -> int:
    question, documents = query
    return len(question) + sum(map(len, documents)) + _CHARACTERS_PER_DOCUMENT * len(documents)
