"""The errors that pyqa raises for problems that the user can fix."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# A thread that sets this has its work abandoned, between batches, once the function returns True.
IS_UNWANTED: ContextVar[Callable[[], bool]] = ContextVar("is_unwanted", default=bool)


class PyqaError(ValueError):
    """Bad input or settings. The message names the file, place and cause; commands print it."""


class RecordError(PyqaError):
    """An error in one record. `kind` is the cause without the record's text, for counting."""

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message)
        self.kind = kind


class QuestionError(PyqaError):
    """A question that cannot be read. `index` is its position among those given."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(index, cause)
        self.index, self.cause = index, cause

    def __str__(self) -> str:
        return f"question {self.index}: {self.cause}"


def stop_if_unwanted() -> None:
    if IS_UNWANTED.get()():
        raise PyqaError("the answers are no longer wanted")


def cause_of(problem: Mapping[str, Any]) -> str:
    """Rewords one of pydantic's errors so that it can follow the field's name."""
    return problem["msg"].removeprefix("Value error, ").replace("Input should", "should")


@contextmanager
def needing_extra(extra: str, user: str) -> Iterator[None]:
    """Turns a failed import in the block into advice to install `extra`, which `user` needs."""
    try:
        yield
    except ModuleNotFoundError as error:
        # The pyqa on PyPI is another project.
        advice = f"in pyqa's clone, run pip install '.[{extra}]'"
        raise PyqaError(f"{user} needs {error.name}: {advice}") from None


@contextmanager
def needing_torch(user: str) -> Iterator[None]:
    """Around the imports of code that needs PyTorch, which a lean install leaves out."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise PyqaError(
            f"{user} needs PyTorch, which is not installed: pip install torch"
        ) from None
