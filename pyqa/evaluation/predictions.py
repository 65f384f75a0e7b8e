"""Making predictions for examples, and the two file formats that hold them."""

import json
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyqa.data.examples import Example, check_questions
from pyqa.data.files import read_bytes
from pyqa.data.json_values import JSON_KINDS, field, parse_json
from pyqa.errors import PyqaError

if TYPE_CHECKING:  # Scoring a file of predictions must not wait for torch.
    from pyqa.inference.answer import Answer
    from pyqa.inference.reader import Reader


_SECONDS_PER_LINE = 5


def predict_examples(
    reader: "Reader", examples: Sequence[Example], always_answer: bool = False
) -> dict[str, "Answer | None"]:
    """The best answer by id. The reader never abstains if every example has a gold answer."""
    always_answer = always_answer or all(example.labels for example in examples)
    check_questions(examples)
    results = reader.answer_many(_pairs_with_progress(examples), always_answer=always_answer)
    return {
        example.id: answers[0] if answers else None
        for example, answers in zip(examples, results, strict=True)
    }


def _pairs_with_progress(examples: Sequence[Example]) -> Iterator[tuple[str, str]]:
    """The reader takes more pairs when it has answered those so far, so a pause marks progress."""
    last_line = time.monotonic()
    for done, example in enumerate(examples):
        if time.monotonic() - last_line >= _SECONDS_PER_LINE:
            last_line = time.monotonic()
            logging.getLogger("pyqa").info("Answered %d of %d questions", done, len(examples))
        yield example.question, example.context


def answer_texts(answers: Mapping[str, "Answer | None"]) -> dict[str, str]:
    """The official form, which the metrics take: no answer is the empty string."""
    return {id_: answer.text if answer else "" for id_, answer in answers.items()}


def format_predictions(answers: Mapping[str, "Answer | None"], path: Path) -> str:
    """The content of a predictions file, in the format that its name asks for."""
    if not _is_json_lines(path):
        return json.dumps(answer_texts(answers), ensure_ascii=False, indent=2) + "\n"
    rows = (_row(id_, answer) for id_, answer in answers.items())
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def read_predictions(path: Path) -> dict[str, str]:
    """Answer texts by id, from either format, plain or gzipped."""
    data = read_bytes(path)
    if _is_json_lines(path):
        return _parse_rows(data, path)
    predictions = parse_json(data, path)
    expected = 'predictions look like {"id": "answer text", ...}'
    if type(predictions) is not dict:
        raise PyqaError(f"{path}: found {JSON_KINDS[type(predictions)]}, but {expected}")
    for id_, text in predictions.items():
        if type(text) is not str:
            raise PyqaError(f"{path}: {id_!r} is {JSON_KINDS[type(text)]}, but {expected}")
    return predictions


def _is_json_lines(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".jsonl")


def _row(id_: str, answer: "Answer | None") -> dict[str, Any]:
    if answer is None:
        return {"id": id_, "text": "", "start": None, "end": None, "score": None}
    return {
        "id": id_,
        "text": answer.text,
        "start": answer.start,
        "end": answer.end,
        "score": answer.score,
    }


def _parse_rows(data: bytes, path: Path) -> dict[str, str]:
    predictions: dict[str, str] = {}
    for number, line in enumerate(data.splitlines(), 1):
        if not line.strip():
            continue
        row = parse_json(line, path, first_line=number)
        try:
            id_ = str(field(row, "id", str, int))
            if id_ in predictions:
                raise PyqaError(f"an earlier line has the same id, {id_!r}")
            predictions[id_] = field(row, "text", str)
        except PyqaError as error:
            raise PyqaError(f"{path}: line {number}: {error}") from None
    if not predictions:
        raise PyqaError(f"{path}: the file is empty")
    return predictions
