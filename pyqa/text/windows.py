"""Cutting a long passage into overlapping windows."""

from dataclasses import dataclass
from typing import NamedTuple

from pyqa.errors import PyqaError


class Window(NamedTuple):
    """Words `start` to `end`. Answers that begin in `own_start` to `own_end` come from here.

    The owned ranges cover the passage exactly once, so no answer is found twice.
    """

    start: int
    end: int
    own_start: int
    own_end: int


@dataclass(frozen=True)
class Windowing:
    size: int
    overlap: int
    longest_answer: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.overlap < self.size:
            raise PyqaError(
                f"windows {self.size} long cannot overlap by {self.overlap}:"
                " the overlap must be from 0 to one less than the window"
            )

    def cut(self, length: int) -> list[Window]:
        """The fewest windows, of near-equal size, that cover `length` words."""
        if length <= self.size:
            return [Window(0, length, 0, length)] if length else []
        distance = length - self.overlap
        count = -(-distance // (self.size - self.overlap))
        starts = [distance * number // count for number in range(count + 1)]
        # An answer that starts just before a seam must still end within its window.
        margin = max(0, min(self.overlap // 2, self.overlap + 1 - self.longest_answer))
        seams = [0, *(start + margin for start in starts[1:-1]), length]
        return [
            Window(starts[number], starts[number + 1] + self.overlap, *seams[number : number + 2])
            for number in range(count)
        ]
