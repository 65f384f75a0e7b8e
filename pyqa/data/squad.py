"""Reads SQuAD 1.1 and 2.0 JSON.

The checks are written out because validating the training set with pydantic takes over twice as
long as parsing it with `json`, and its errors would not name the question's id.
"""

import gc
import logging
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import NoneType
from typing import Any

from pyqa.data.examples import Dataset, Example, Label
from pyqa.data.files import read_bytes
from pyqa.data.json_values import field, parse_json
from pyqa.data.labels import place_label
from pyqa.errors import PyqaError

log = logging.getLogger("pyqa")


def read_squad(path: Path | str) -> Dataset:
    """Read a plain or gzipped file. Labels with a wrong or missing offset move to their text."""
    path = Path(path)
    with _collector_paused():
        return _Parser(path).parse(parse_json(read_bytes(path), path))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsed JSON has no cycles, and searching it for them triples the time to load."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Parser:
    """Each level of the file adds its own place to the errors that pass through it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.examples: dict[str, Example] = {}
        self.moved_labels = 0

    def parse(self, root: Any) -> Dataset:
        try:
            articles = field(root, "data", list)
        except PyqaError as error:
            raise PyqaError(f"{self.path}: not a SQuAD file: {error}") from None
        for number, article in enumerate(articles, 1):
            try:
                self.add_article(article)
            except PyqaError as error:
                raise PyqaError(f"{self.path}: article {number}: {error}") from None
        examples = list(self.examples.values())
        if not examples:
            raise PyqaError(f"{self.path}: the file holds no questions")
        if self.moved_labels:
            log.warning(
                "%s: moved %d label(s) with a wrong or missing offset to the nearest occurrence "
                "of their text",
                self.path,
                self.moved_labels,
            )
        says_squad2 = str(root.get("version")).removeprefix("v") == "2.0"
        return Dataset(self.path, examples, says_squad2 or any(e.labels == () for e in examples))

    def add_article(self, article: Any) -> None:
        paragraphs = field(article, "paragraphs", list)
        key = str(article.get("title") or "")
        for number, paragraph in enumerate(paragraphs, 1):
            try:
                context = field(paragraph, "context", str)
                # Some exports repeat a passage as a new untitled article for each question.
                key = key or context
                self.add_questions(field(paragraph, "qas", list), context, key)
            except PyqaError as error:
                raise PyqaError(f"paragraph {number}: {error}") from None

    def add_questions(self, records: list[Any], context: str, article: str) -> None:
        for number, record in enumerate(records, 1):
            id_ = None
            try:
                id_ = str(field(record, "id", str, int))
                if id_ in self.examples:
                    raise PyqaError("an earlier question has the same id")
                question = field(record, "question", str)
                if not question.strip():
                    raise PyqaError("the question is empty")
                labels = self.read_labels(record, context)
                self.examples[id_] = Example(id_, question, context, labels, article)
            except PyqaError as error:
                raise PyqaError(f"question {number if id_ is None else id_!r}: {error}") from None

    def read_labels(self, record: Any, context: str) -> tuple[Label, ...] | None:
        answers = field(record, "answers", list, NoneType)
        is_impossible = field(record, "is_impossible", bool, NoneType)
        if is_impossible:
            if any(field(answer, "text", str).strip() for answer in answers or ()):
                raise PyqaError("'is_impossible' is true, but 'answers' holds an answer")
            return ()
        # Test sets hide their labels by emptying 'answers'; that does not mean "no answer".
        if answers is None or (not answers and is_impossible is False):
            return None
        return tuple([self.read_label(answer, context) for answer in answers])

    def read_label(self, answer: Any, context: str) -> Label:
        text = field(answer, "text", str)
        start = field(answer, "answer_start", int, NoneType)
        if not text.strip():
            raise PyqaError('an answer\'s text is empty; mark no answer with "answers": []')
        label = place_label(context, text, start)
        if label is None:
            raise PyqaError(f"the answer {reprlib.repr(text)} does not occur in the context")
        if start is None or start < 0 or not context.startswith(text, start):
            self.moved_labels += 1
        return label
