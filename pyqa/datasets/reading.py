"""Reads any supported file, or rows, into validated examples.

The checks are written out because validating SQuAD with pydantic takes over twice as long as
parsing it, and its errors would not name the question's id.
"""

import gc
import logging
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from pyqa.datasets.examples import Dataset, Example
from pyqa.datasets.formats import file_records
from pyqa.datasets.formats.objects import object_records
from pyqa.datasets.formats.records import Problem, Record, Version
from pyqa.datasets.labels import AMBIGUOUS, MOVED, read_aliases, read_labels
from pyqa.errors import PyqaError, QuestionError
from pyqa.io.json_values import field
from pyqa.io.limits import MOST_QUESTION_WORDS, check_document

log = logging.getLogger("pyqa")

Source = str | PathLike[str] | Iterable[Any]

NO_LABEL = (
    "it has no 'answers', which training and scoring need; check that field's name and content,"
    " or set 'is_impossible' if there is no answer"
)
_PROBLEMS_LOGGED = 5
_IDS_IN_MEMORY = 100_000


def read_dataset(source: Source, *, skip_invalid: bool = False, labelled: bool = False) -> Dataset:
    parser = DatasetParser(source, labelled)
    with _collector_paused():
        examples = list(parser.examples(skip_invalid))
    parser.log_repairs()
    return Dataset(parser.name, examples, parser.is_squad2)


class DatasetParser:
    """Parses and validates a source's records in one pass, and counts the repairs.

    With `labelled`, an unlabelled question is invalid. With `streams`, no passage is kept;
    otherwise equal passages share one string.
    """

    def __init__(self, source: Source, labelled: bool = False, streams: bool = False) -> None:
        is_file = isinstance(source, str | PathLike)
        self.name = str(source) if is_file else "the data"
        self.is_squad2 = False
        self.repairs: Counter[str] = Counter()
        self._items = file_records(Path(source)) if is_file else object_records(source)  # type: ignore[arg-type]
        self._labelled, self._streams = labelled, streams
        self._passages: dict[str, str] = {}
        self._ids, self._has_ids = _Ids(), False
        self._records = self._skipped = 0

    def examples(self, skip_invalid: bool = False, quiet: bool = False) -> Iterator[Example]:
        found = False
        for item in self.examples_and_problems():
            if isinstance(item, Example):
                found = True
                yield item
            elif not skip_invalid:
                raise PyqaError(f"{self.name}: {item.message}")
            else:
                self._skipped += 1
                if self._skipped <= _PROBLEMS_LOGGED and not quiet:
                    log.warning("%s: %s", self.name, item.message)
        if not found:
            raise PyqaError(f"{self.name}: it holds no {'valid ' * bool(self._skipped)}questions")

    def examples_and_problems(self) -> Iterator[Example | Problem]:
        for item in self._items:
            if isinstance(item, Version):
                self.is_squad2 |= item.is_squad2
                continue
            self._records += 1
            yield self._example(item) if isinstance(item, Record) else item

    def log_repairs(self) -> None:
        if self._skipped:
            log.warning("%s: skipped %d invalid record(s)", self.name, self._skipped)
        if moved := self.repairs[MOVED]:
            log.warning("%s: moved %d label(s) with a wrong offset to their text", self.name, moved)
        if count := self.repairs[AMBIGUOUS]:
            cause = "have no offset and occur more than once; the first place is used"
            log.warning("%s: %d label(s) %s", self.name, count, cause)

    def _example(self, record: Record) -> Example | Problem:
        place, fields, parent = record
        id_ = None
        try:
            if isinstance(example := fields, Example):
                id_ = example.id
            else:
                id_ = self._id(fields, is_optional=parent is None)
                example = self._from_fields(id_ or str(self._records), fields, parent)
            _check_question(example.question)
            check_document(example.context)
            if self._labelled and example.labels is None:
                raise PyqaError(NO_LABEL)
            if not self._ids.add(example.id):
                raise PyqaError("an earlier question has the same id")
        except PyqaError as error:
            name = repr(id_[:100]) if id_ else parent and parent[2]
            return Problem.at(f"{place}: question {name}" if name else place, error)
        self.is_squad2 |= example.labels == ()
        return example

    def _id(self, fields: Any, is_optional: bool) -> str | None:
        """Returns the record's id. An optional id may be missing until some row has had one."""
        name = "qid" if type(fields) is dict and "qid" in fields else "id"
        if is_optional and not self._has_ids and fields.get(name) is None:
            return None
        self._has_ids = True
        if not (id_ := str(field(fields, name, str, int))):
            raise PyqaError(f"{name!r} is empty")
        return id_

    def _from_fields(self, id_: str, fields: Any, parent: tuple[str, str, int] | None) -> Example:
        question = field(fields, "question", str)
        context = parent[0] if parent else field(fields, "context", str)
        if not self._streams:
            context = self._passages.setdefault(context, context)
        article = parent[1] if parent else str(fields.get("title") or context)
        labels = read_labels(fields, context, self.repairs)
        return Example(id_, question, context, labels, article, read_aliases(fields))


def _check_question(question: str) -> None:
    if len(question) > MOST_QUESTION_WORDS or not any(map(str.isalnum, question)):
        from pyqa.text.words import split_questions  # Imported late: most files need no NumPy.

        try:
            next(split_questions([question]))
        except QuestionError as error:
            raise PyqaError(error.cause) from None


class _Ids:
    """A set that overflows into a temporary file, so that a stream's memory does not grow."""

    def __init__(self) -> None:
        self._recent: set[str] = set()
        self._rest: sqlite3.Connection | None = None

    def add(self, id_: str) -> bool:
        """Adds the id, and returns whether it is new."""
        if len(self._recent) < _IDS_IN_MEMORY or id_ in self._recent:
            is_new = id_ not in self._recent
            self._recent.add(id_)
            return is_new
        try:
            if self._rest is None:
                self._rest = sqlite3.connect("")
                self._rest.execute("CREATE TABLE ids (id TEXT PRIMARY KEY) WITHOUT ROWID")
            return self._rest.execute("INSERT OR IGNORE INTO ids VALUES (?)", [id_]).rowcount == 1
        except sqlite3.Error as error:
            raise OSError(f"cannot keep the ids in a temporary file ({error})") from None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pauses the garbage collector, which would triple the load time and find no cycles."""
    if was_enabled := gc.isenabled():  # If not, another thread may be about to enable it.
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
