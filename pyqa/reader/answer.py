"""What a reader returns."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Answer:
    """`text` is `document[start:end]`, and `score` the probability that it is the answer."""

    text: str
    start: int
    end: int
    score: float
    document: int = 0
    """The position of its document, when the context was a list of them."""
