"""Reads the everyday questions' text form. `python recipe/written.py FILE...` checks files.

A text starts with a line `@@@ kind`. After a line `???` come its questions, one to a line:

    question || answer
    question || words before [[answer]] words after
    question ||

The second form picks one of several occurrences, and the third has no answer. In an answer, the
two characters `\\n` stand for a line break.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def make_row(title: str, number: int, kind: str, question: str, text: str, span: range) -> Row:
    """A Hugging Face row. An empty `span` means no answer."""
    starts = [span.start] if span else []
    return {
        "id": f"{title}-{number}",
        "title": title,
        "kind": kind,
        "question": question,
        "context": text,
        "answers": {"text": [text[at : span.stop] for at in starts], "answer_start": starts},
    }


def find_answer(text: str, answer: str) -> range:
    """The answer's first occurrence that is not part of a longer word or number."""
    answer = answer.replace("\\n", "\n")
    if marked := re.fullmatch(r"(.*?)\[\[(.+)\]\](.*)", answer, re.DOTALL):
        if (at := text.find("".join(marked.groups()))) >= 0:
            return range(at + len(marked[1]), at + len(marked[1]) + len(marked[2]))
    elif not answer:
        return range(0)
    before = r"(?<!\w)(?<!\d[.,:])" if answer[0].isalnum() else ""
    after = r"(?!\w)(?!(?<=\d)[.,:]\d)" if answer[-1].isalnum() else ""
    if found := re.search(before + re.escape(answer) + after, text):
        return range(*found.span())
    raise ValueError(f"the text does not hold {answer!r} as whole words")


def read_rows(path: Path, faults: list[str]) -> Iterator[Row]:
    """Yields a file's sound questions, and adds a line to `faults` for each of the others."""
    blocks = re.split(r"^@@@ ", path.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]
    for count, block in enumerate(blocks, start=1):
        head, _, questions = block.partition("\n???\n")
        kind, _, text = head.partition("\n")
        title, lines = f"{path.stem}-{count}", [x for x in questions.split("\n") if x.strip()]
        if not lines:
            faults.append(f"{path}: text {count} has no questions")
        for number, line in enumerate(lines, start=1):
            question, bars, answer = (part.strip() for part in line.partition("||"))
            try:
                if not (question and bars):
                    raise ValueError("expected 'question || answer'")
                span = find_answer(text, answer)
            except ValueError as error:
                faults.append(f"{path}: text {count}: {line}: {error}")
            else:
                yield make_row(title, number, kind.strip(), question, text, span)


if __name__ == "__main__":
    found: list[str] = []
    rows = [row for name in sys.argv[1:] for row in read_rows(Path(name), found)]
    unanswerable = sum(not row["answers"]["text"] for row in rows)
    print(*found, f"{len(rows)} questions, {unanswerable} unanswerable", sep="\n")
    sys.exit(bool(found))
