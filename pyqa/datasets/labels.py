"""Reads a record's gold answers, in any of the supported forms."""

import re
import reprlib
from collections import Counter
from contextlib import suppress
from types import NoneType
from typing import Any

from pyqa.datasets.examples import Label
from pyqa.datasets.placing import place_label, place_retyped_label
from pyqa.errors import PyqaError, RecordError
from pyqa.io.json_values import field

MOVED, AMBIGUOUS = "moved_labels", "ambiguous_labels"
GAPS = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}

_GROUPED = re.compile(r"(\d{1,3}(?:[,.'’\s]\d{3}){1,3})(?:[.,]00?)?")


def read_labels(record: Any, context: str, repairs: Counter[str]) -> tuple[Label, ...] | None:
    """Returns the record's labels: None if it is unlabelled, and empty if it is unanswerable.

    Labels that had to be moved, or whose place was guessed, are counted in `repairs`.
    """
    if "detected_answers" in record:
        return _from_spans(field(record, "detected_answers", list), context)
    answers, is_impossible = _answers(record), field(record, "is_impossible", bool, int, NoneType)
    if is_impossible:
        if any(text.strip() for text, _ in answers or ()):
            raise PyqaError("'is_impossible' is true, but 'answers' holds an answer")
        return ()
    # Test sets hide their labels by emptying 'answers'; that does not mean "no answer".
    if answers is None or (not answers and is_impossible is not None):
        return None
    return tuple([_label(text, start, context, repairs) for text, start in answers])


def read_aliases(record: dict[str, Any]) -> tuple[str, ...]:
    """Returns the other accepted spellings that an MRQA record lists beside its spans."""
    if "detected_answers" not in record:
        return ()
    return tuple(x for x in field(record, "answers", list, NoneType) or () if type(x) is str)


def _answers(record: dict[str, Any]) -> list[tuple[str, int | None]] | None:
    answers, starts = record.get("answers"), record.get("answer_start")
    if type(answers) is dict:  # Hugging Face's form: a list of texts and a list of offsets
        starts = answers.get("answer_start", answers.get("start"))
        answers = field(answers, "text", list, str)
    if answers is None or (type(answers) is str and not answers.strip()):
        return [] if type(starts) is not list and _offset(starts) == -1 else None
    if type(answers) is not list:
        answers, starts = [answers], [starts]
    if starts in (None, []):
        starts = [None] * len(answers)
    if type(starts) is not list or len(starts) != len(answers):
        raise PyqaError("'answers' must have one 'answer_start' for each 'text'")
    pairs = map(_text_and_start, answers, starts)
    return [(text, start) for text, start in pairs if text.strip() or start != -1]


def _text_and_start(answer: Any, start: Any) -> tuple[str, int | None]:
    if type(answer) is not dict:
        answer = {
            "text": str(answer) if type(answer) is float and answer % 1 > 0 else answer,
            "answer_start": start,
        }
    start = answer.get("answer_start", answer.get("start"))
    return str(field(answer, "text", str, int)), _offset(start)


def _offset(value: Any) -> int | None:
    """Parses an offset as a spreadsheet or pandas may write it. A missing value gives None."""
    if value is None or type(value) is int:
        return value
    if type(value) in (str, float):
        if (text := str(value).strip().lower()) in GAPS:
            return None
        if grouped := _GROUPED.fullmatch(text):
            return int(re.sub(r"\D", "", grouped[1]))
        with suppress(ValueError):
            if (number := float(text.replace(",", "."))).is_integer():
                return int(number)
    cause = "is not a whole number"
    raise RecordError(f"the offset {reprlib.repr(value)} {cause}", f"an offset {cause}")


def _from_spans(answers: list[Any], context: str) -> tuple[Label, ...]:
    """Reads MRQA's spans, whose ends are inclusive. The context's spelling is the label's."""
    labels = []
    for span in (span for answer in answers for span in field(answer, "char_spans", list)):
        match list(map(_offset, span)) if type(span) is list else None:
            case [int(first), int(last)] if 0 <= first <= last < len(context):
                _require_words(text := context[first : last + 1])
                labels.append(place_label(context, text, first))
            case _:
                cause = "is not a first and a last offset in the context"
                raise RecordError(f"the span {reprlib.repr(span)} {cause}", f"a span {cause}")
    if not labels:
        raise PyqaError("'detected_answers' holds no span")
    return tuple(dict.fromkeys(filter(None, labels)))


def _label(text: str, start: int | None, context: str, repairs: Counter[str]) -> Label:
    _require_words(text)
    label = place_label(context, text, start) or place_retyped_label(context, text, start)
    if label is None:
        cause = "does not occur in the context"
        if text.strip().casefold() in context.casefold():
            cause += " with that letter case"
        raise RecordError(f"the answer {reprlib.repr(text)} {cause}", f"an answer {cause}")
    if start is None:
        repairs[AMBIGUOUS] += context.count(label.text) > 1
    elif start < 0 or not context.startswith(text, start):
        repairs[MOVED] += 1
    return label


def _require_words(text: str) -> None:
    if not any(map(str.isalnum, text)):
        from pyqa.text.words import count_words  # Imported late: most files need no NumPy.

        if not count_words(text):
            raise PyqaError('an answer\'s text is empty; mark no answer with "answers": []')
