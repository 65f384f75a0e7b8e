"""Prints results to standard output and messages to standard error, escaping control characters."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import typer

# Control characters drive the terminal; direction overrides disguise the rest of the line.
ACTIVE_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def print_result(line: str) -> None:
    _print_line(line, sys.stdout)


def print_highlighted(before: str, highlight: str, after: str) -> None:
    """Prints a line with `highlight` in reverse video on a terminal, or else in [[brackets]]."""
    before, highlight, after = (_inert(part, sys.stdout) for part in (before, highlight, after))
    styled = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    highlight = typer.style(highlight, bold=True, reverse=True) if styled else f"[[{highlight}]]"
    print(before + highlight + after, flush=True)


def print_message(line: str) -> None:
    _print_line(line, sys.stderr)


def print_json(value: object) -> None:
    """Prints JSON with non-ASCII characters escaped, which is safe on any terminal."""
    print(json.dumps(value, indent=2), flush=True)


@contextmanager
def showing_logs() -> Iterator[None]:
    log, handler = logging.getLogger("pyqa"), _MessageHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


class _MessageHandler(logging.Handler):
    """Prints log records to standard error. It looks the stream up each time, since a live progress
    bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print_message(prefix + record.getMessage())


def _print_line(line: str, stream: TextIO) -> None:
    # Flushed, so that a closed pipe is met here and not while Python shuts down.
    print(_inert(line, stream), file=stream, flush=True)


def _inert(text: str, stream: TextIO) -> str:
    escaped = ACTIVE_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    return escaped.encode(encoding, "backslashreplace").decode(encoding)
