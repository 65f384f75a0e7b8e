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

    def __post_init__(self) -> None:
        if not 0 <= self.overlap < self.size:
            raise PyqaError(
                f"windows of {self.size} words cannot overlap by {self.overlap}:"
                " the overlap must be from 0 to one less than the window"
            )

    def cut(self, length: int) -> list[Window]:
        """The fewest windows, of near-equal size, that cover `length` words."""
        if length <= self.size:
            return [Window(0, length, 0, length)] if length else []
        distance = length - self.overlap
        count = -(-distance // (self.size - self.overlap))
        starts = [distance * number // count for number in range(count + 1)]
        seams = [0, *(start + self.overlap // 2 for start in starts[1:-1]), length]
        return [
            Window(starts[number], starts[number + 1] + self.overlap, *seams[number : number + 2])
            for number in range(count)
        ]
