"""Cutting a stream of questions into amounts that are answered at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
Query = tuple[str, Sequence[str]]  # a question and its documents

_CHUNK_CHARACTERS = 8_000_000  # Bounds memory, and still finds the questions that share a text.
_CHARACTERS_PER_DOCUMENT = 100
_PART_CHARACTERS = 400_000
_REREADING_COST = 0.1  # of a text that the part already has, against a new one


def chunked(
    items: Iterable[T], query_of: Callable[[T], Query], shares: int = 1
) -> Iterator[list[T]]:
    """Lists of items, in order, each with enough text for `shares` readers."""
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
    """Groups of a chunk's positions, small enough that one can be split into words while another
    is being read. Questions on the same documents stay together, so that those are split once."""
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
