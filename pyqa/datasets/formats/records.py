"""The items that every format yields, and the accepted names for a flat row's fields."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pyqa.errors import PyqaError

# If a row has several names for one field, the first listed wins. For the question and the
# context, several aliases without the field's own name are an error.
_NAMES = {
    "id": ("id", "qid", "question_id"),
    "title": ("title",),
    "question": ("question", "questions", "question_text", "query"),
    "context": ("context", "contexts", "passage", "paragraph", "document", "text"),
    "answers": ("answers", "answer", "answer_text", "answers_text"),
    "answer_start": ("answer_start", "answers_answer_start", "start", "offset"),
    "detected_answers": ("detected_answers",),
    "is_impossible": ("is_impossible", "unanswerable"),
}
_NAME_BREAKS = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_LONGEST_NAME = 100


class Record(NamedTuple):
    """One question, not yet checked."""

    place: str
    fields: Any
    # For a question nested under a passage: the passage, its article, and the question's number.
    parent: tuple[str, str, int] | None = None


class Problem(NamedTuple):
    """A record that cannot be used. The records after it can still be read."""

    message: str  # the place and the cause
    kind: str  # the cause alone, for counting

    @staticmethod
    def at(place: str, error: PyqaError | str) -> "Problem":
        cause = str(error)
        return Problem(f"{place}: {cause}" if place else cause, getattr(error, "kind", cause))


class Version(NamedTuple):
    """Marks whether the file declares itself as SQuAD 2.0."""

    is_squad2: bool


Item = Record | Problem | Version


def find_fields(names: Sequence[object]) -> dict[str, int]:
    """Finds each known field's position among a row's names, ignoring case and spacing."""
    plain = [
        _NAME_BREAKS.sub("_", str(name)[:_LONGEST_NAME].strip()).rstrip("_").lower()
        for name in names
    ]
    positions = {}
    for field, known in _NAMES.items():
        if found := [name for name in known if name in plain]:
            if (name := found[0]) != field and len(found) > 1 and field in ("question", "context"):
                raise PyqaError(
                    f"{name!r} and {found[1]!r} could each be the {field}; name one {field!r}"
                )
            if plain.count(name) > 1:
                raise PyqaError(f"{plain.count(name)} fields are named {name!r}; keep only one")
            positions[field] = plain.index(name)
    return positions


def named_fields(row: Mapping[Any, Any]) -> dict[str, Any]:
    values = list(row.values())
    return {field: values[at] for field, at in _remembered_fields(tuple(row)).items()}


_remembered_fields = functools.lru_cache(maxsize=16)(find_fields)
