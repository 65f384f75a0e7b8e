import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Annotated

from typer import Option

import pyqa
from pyqa.cli import options
from pyqa.cli.terminal import print_message
from pyqa.datasets.examples import Example
from pyqa.datasets.reading import DatasetParser, read_dataset
from pyqa.errors import PyqaError
from pyqa.evaluation.prediction_files import format_predictions
from pyqa.evaluation.predictions import guesses
from pyqa.io.outputs import check_output, writing
from pyqa.processes import joining
from pyqa.store.names import model_files

_OTHER_FORMATS = ".gz", ".csv", ".tsv", ".parquet", ".xlsx"


def predict(
    file: options.DataFile,
    model: options.Model = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Where to write {id: text}; a name ending in .jsonl adds offsets and scores. "
            "By default, standard output.",
        ),
    ] = None,
    always_answer: options.AlwaysAnswer = False,
    threshold: options.Threshold = None,
    skip_invalid: options.SkipInvalid = False,
    device: options.Device = None,
    threads: options.Threads = None,
    precision: options.Precision = None,
) -> None:
    """Answer every question in a data file."""
    if out is not None and out.suffix.lower() in _OTHER_FORMATS:
        raise PyqaError(f"cannot write {out}: predictions are written as .json or .jsonl")
    with joining() as world, ExitStack() as stack:
        if out is not None:
            world.from_leader(lambda: check_output(out, inputs=[file, *model_files(model or None)]))
        examples, count = _checked_examples(file, skip_invalid)
        reader = pyqa.load(
            model or None,
            device=world.device(device or "cpu"),
            precision=precision,
            threshold=threshold,
            threads=threads,
        )
        found = guesses(reader, examples, count, always_answer, world, str(file))
        answers = ((id_, guess.answer) for id_, guess in found)
        target: IO[bytes] = sys.stdout.buffer
        if out is not None and world.leads:
            target = stack.enter_context(writing(out))
        for text in format_predictions(answers, out):
            if world.leads:
                target.write(text.encode())
        target.flush()
    if out is not None and world.leads:
        print_message(f"Wrote {count} predictions to {out}")


def _checked_examples(file: Path, skip_invalid: bool) -> tuple[Iterable[Example], int]:
    """Checks the whole file, and returns its examples and their count. A regular file is streamed
    twice to save memory; a pipe can be read only once, so it is loaded whole."""
    if not file.is_file():
        examples = read_dataset(file, skip_invalid=skip_invalid).examples
        return examples, len(examples)
    first = DatasetParser(file, streams=True)
    count = sum(1 for _ in first.examples(skip_invalid))
    first.log_repairs()
    return DatasetParser(file, streams=True).examples(skip_invalid, quiet=True), count
