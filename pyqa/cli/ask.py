import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

import pyqa
from pyqa.cli import options
from pyqa.cli.terminal import print_highlighted, print_json, print_message, print_result
from pyqa.errors import PyqaError, QuestionError
from pyqa.io.files import decode, read_bytes, read_rest
from pyqa.io.limits import MOST_DOCUMENT_BYTES

LINE_END, SPACE = re.compile(r"\r\n?|\n"), re.compile(r"\s+")


class Document(NamedTuple):
    file: str | None  # None for --context and standard input.
    text: str

    def line_at(self, offset: int) -> int:
        return 1 + len(LINE_END.findall(self.text, 0, offset))


def ask(
    question: Annotated[str, Argument(metavar="QUESTION", help="The question, in quotes.")],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="FILE", help="UTF-8 text to search. By default, standard input."),
    ] = None,
    context: Annotated[
        str | None, Option(metavar="TEXT", help="Search this text instead of files.")
    ] = None,
    model: options.Model = None,
    top_k: Annotated[int, Option(min=1, metavar="N", help="The most answers to give.")] = 1,
    min_score: Annotated[
        float, Option(min=0, max=1, metavar="P", help="Leave out answers that score less.")
    ] = 0.0,
    always_answer: options.AlwaysAnswer = False,
    threshold: options.Threshold = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list, with offsets.")] = False,
    device: options.Device = None,
    threads: options.Threads = None,
    precision: options.Precision = None,
) -> None:
    """Answer a question from text files, --context or standard input."""
    question = _argument_text(question, "the question")
    documents = _read_documents(files or [], context)
    reader = pyqa.load(
        model or None, device=device, precision=precision, threshold=threshold, threads=threads
    )
    try:
        answers = reader.answer(
            question,
            [document.text for document in documents],
            top_k=top_k,
            always_answer=always_answer,
            min_score=min_score,
        )
    except QuestionError as error:
        raise PyqaError(error.cause) from None

    rows: list[dict[str, Any]] = [
        {
            "text": answer.text,
            "start": answer.start,
            "end": answer.end,
            "score": answer.score,
            "document": answer.document,
            "file": documents[answer.document].file,
            "line": documents[answer.document].line_at(answer.start),
        }
        for answer in answers
    ]
    if as_json:
        print_json(rows)
    elif not rows:
        print_result("(no answer)")
        if not (always_answer or min_score):
            print_message(
                "--always-answer shows the best guess, and a lower --threshold answers more."
            )
    else:
        for row in rows:
            _show(row, documents[row["document"]].text)


def _show(row: dict[str, Any], document: str) -> None:
    from pyqa.text.sentences import sentence_around

    start, end = row["start"], row["end"]
    first, last = sentence_around(document, start, end)
    parts = document[first:start], row["text"], document[end:last]
    before, answer, after = (SPACE.sub(" ", part) for part in parts)
    place = f"{row['file']}:{row['line']}" if row["file"] else f"line {row['line']}"
    print_result(f"{answer}  (score {row['score']:.3f}, {place})")
    print_highlighted(f"  {before}", answer, after)


def _read_documents(files: list[Path], context: str | None) -> list[Document]:
    if files and context is not None:
        raise PyqaError("give files or --context, not both")
    if files and files != [Path("-")]:
        if " " in str(files[0]) and not os.path.lexists(files[0]):
            raise PyqaError(f"{str(files[0])[:200]}: no such file; for text, use --context")
        return [
            Document(str(file), decode(read_bytes(file, MOST_DOCUMENT_BYTES), file))
            for file in files
        ]
    if context is not None:
        return [Document(None, _argument_text(context, "--context"))]
    if sys.stdin is None or sys.stdin.isatty():
        raise PyqaError("there is no text to search: name files, give --context, or pipe text in")
    piped = read_rest(sys.stdin.buffer, "standard input", MOST_DOCUMENT_BYTES)
    return [Document(None, decode(piped, "standard input"))]


def _argument_text(argument: str, name: str) -> str:
    """Decodes a command-line argument as a file's text would be. Python lets undecodable bytes
    through in arguments, and no tokenizer takes them."""
    return decode(argument.encode(errors="surrogateescape"), name)
