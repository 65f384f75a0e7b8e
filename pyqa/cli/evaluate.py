from pathlib import Path
from typing import Annotated

from typer import Option

from pyqa.cli import options
from pyqa.cli.predict import answer_dataset
from pyqa.cli.terminal import print_json
from pyqa.data.examples import require_labels
from pyqa.data.squad import read_squad
from pyqa.errors import PyqaError
from pyqa.evaluation.metrics import score
from pyqa.evaluation.predictions import answer_texts, read_predictions


def evaluate(
    file: options.DataFile,
    model: options.Model = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Score these answers instead of a model's.")
    ] = None,
    always_answer: options.AlwaysAnswer = False,
    device: options.Device = None,
) -> None:
    """Score a model or saved predictions with SQuAD's metrics."""
    if model and predictions:
        raise PyqaError("give --model or --predictions, not both")
    dataset = read_squad(file)
    require_labels(dataset.examples, file)
    if predictions:
        texts = read_predictions(predictions)
    else:
        texts = answer_texts(answer_dataset(dataset, model, device, always_answer))
    print_json(score(dataset, texts))
