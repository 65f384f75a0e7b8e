from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import pyqa
from pyqa.cli import options
from pyqa.cli.terminal import print_json, print_message
from pyqa.data.examples import Dataset
from pyqa.data.squad import read_squad
from pyqa.errors import PyqaError
from pyqa.evaluation.predictions import answer_texts, format_predictions, predict_examples
from pyqa.models.names import model_files
from pyqa.output_file import check_output, write_output

if TYPE_CHECKING:
    from pyqa.inference.answer import Answer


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
    device: options.Device = None,
) -> None:
    """Answer every question in a data file."""
    if out is not None:
        if out.suffix == ".gz":
            raise PyqaError(f"cannot write {out}: predictions are not compressed; drop the .gz")
        check_output(out, inputs=[file, *model_files(model or None)])
    answers = answer_dataset(read_squad(file), model, device, always_answer)
    if out is None:
        print_json(answer_texts(answers))
    else:
        write_output(out, format_predictions(answers, out))
        print_message(f"Wrote {len(answers)} predictions to {out}")


def answer_dataset(
    dataset: Dataset, model: list[str] | None, device: str | None, always_answer: bool
) -> dict[str, "Answer | None"]:
    reader = pyqa.load(model or None, device=device)
    try:
        return predict_examples(reader, dataset.examples, always_answer)
    except PyqaError as error:
        raise PyqaError(f"{dataset.path}: {error}") from None
