"""The error that pyqa raises for anything that its user can put right."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


class PyqaError(ValueError):
    """Bad input or settings. The message names the file, place and cause; commands print it."""


class RecordError(PyqaError):
    """A fault whose message quotes the record. `kind` says the same without, so as to count it."""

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


def cause_of(problem: Mapping[str, Any]) -> str:
    """One of pydantic's errors, worded to follow the name of its field."""
    return problem["msg"].removeprefix("Value error, ").replace("Input should", "should")


@contextmanager
def needing_extra(extra: str, user: str) -> Iterator[None]:
    """Around the imports of libraries that only an extra installs."""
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
