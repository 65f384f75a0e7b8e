"""A record's gold answers, placed in its passage even where the file's offsets are wrong."""

import re
import reprlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from types import NoneType
from typing import Any

from pyqa.data.examples import Label
from pyqa.data.json_values import field
from pyqa.errors import PyqaError, RecordError

MOVED, AMBIGUOUS = "moved_labels", "ambiguous_labels"


def read_labels(record: Any, context: str, repairs: Counter[str]) -> tuple[Label, ...] | None:
    """None if the question is unlabelled, and no labels if it is unanswerable."""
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
    """Beside its spans, MRQA lists the spellings that its metrics accept."""
    if "detected_answers" not in record:
        return ()
    return tuple(x for x in field(record, "answers", list, NoneType) or () if type(x) is str)


def _answers(record: dict[str, Any]) -> list[tuple[str, int | None]] | None:
    answers, starts = record.get("answers"), record.get("answer_start")
    if type(answers) is dict:  # Hugging Face's form: a list of texts and a list of offsets
        starts = answers.get("answer_start", answers.get("start"))
        answers = field(answers, "text", list, str)
    if answers is None or (type(answers) is str and not answers.strip()):
        return [] if starts == -1 else None
    if type(answers) is not list:
        answers, starts = [answers], [starts]
    if starts in (None, []):
        starts = [None] * len(answers)
    if type(starts) is not list or len(starts) != len(answers):
        raise PyqaError("'answers' must have one 'answer_start' for each 'text'")
    return list(map(_text_and_start, answers, starts))


def _text_and_start(answer: Any, start: Any) -> tuple[str, int | None]:
    if type(answer) is not dict:
        answer = {"text": answer, "answer_start": start}
    name = "answer_start" if "answer_start" in answer else "start"
    return str(field(answer, "text", str, int)), field(answer, name, int, NoneType)


def _from_spans(answers: list[Any], context: str) -> tuple[Label, ...]:
    """MRQA's spans include their ends, and stand even where the answer is spelt otherwise."""
    labels = []
    for span in (span for answer in answers for span in field(answer, "char_spans", list)):
        match span:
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
    if (label := place_label(context, text, start)) is None:
        cause = "does not occur in the context"
        raise RecordError(f"the answer {reprlib.repr(text)} {cause}", f"an answer {cause}")
    if start is None:
        repairs[AMBIGUOUS] += context.count(label.text) > 1
    elif start < 0 or not context.startswith(text, start):
        repairs[MOVED] += 1
    return label


def _require_words(text: str) -> None:
    if not any(map(str.isalnum, text)):
        from pyqa.data.words import count_words  # Most files are then read without NumPy.

        if not count_words(text):
            raise PyqaError('an answer\'s text is empty; mark no answer with "answers": []')


def place_label(context: str, text: str, start: int | None) -> Label | None:
    """The occurrence of `text` nearest to `start` (the earlier on a tie), or None if it is absent.

    White space around the text is dropped: no token holds it, and the metrics ignore it.
    """
    trimmed = text.strip()
    if start is None:
        return _first_whole(context, trimmed)
    expected = max(0, start + len(text) - len(text.lstrip()))
    if context.startswith(trimmed, expected):
        return Label(trimmed, expected)
    for offset in _in_code_points(context, expected):
        if context.startswith(trimmed, offset):
            return Label(trimmed, offset)
    expected = min(expected, len(context))
    nearest = context.rfind(trimmed, 0, expected + len(trimmed)), context.find(trimmed, expected)
    found = [offset for offset in nearest if offset >= 0]
    return Label(trimmed, min(found, key=lambda offset: abs(offset - expected))) if found else None


def _in_code_points(context: str, offset: int) -> Iterator[int]:
    """What an offset would mean if it counted UTF-16 units or bytes, or a \\r\\n as one. Such
    errors add up along a text, until the nearest occurrence is no longer the one that was meant."""
    head = context[: 2 * offset]
    if head.isascii() and "\r" not in head:
        return
    for text in dict.fromkeys([head, head.replace("\r\n", "\n")]):
        for encoding, size in (("utf-32-le", 4), ("utf-16-le", 2), ("utf-8", 1)):
            with suppress(UnicodeError):
                at = len(text.encode(encoding)[: size * offset].decode(encoding))
                if text is not head:
                    for line_end in re.finditer("\r\n", head):
                        at += line_end.start() < at
                yield at


def _first_whole(context: str, text: str) -> Label | None:
    """The first occurrence that is not part of a longer word, or else the first."""
    at = first = context.find(text)
    while at >= 0:
        if not any(
            map(str.isalnum, context[at - 1 : at] + context[at + len(text) : at + len(text) + 1])
        ):
            return Label(text, at)
        at = context.find(text, at + len(text))
    return Label(text, first) if first >= 0 else None
