from pathlib import Path
from typing import Annotated

from typer import Option

import pyqa
from pyqa.cli import options
from pyqa.cli.terminal import print_json
from pyqa.datasets.reading import read_dataset
from pyqa.errors import PyqaError
from pyqa.evaluation.metrics import score
from pyqa.evaluation.prediction_files import read_predictions
from pyqa.evaluation.predictions import score_reader
from pyqa.processes import joining


def evaluate(
    file: options.DataFile,
    model: options.Model = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Score these answers instead of a model's.")
    ] = None,
    always_answer: options.AlwaysAnswer = False,
    threshold: options.Threshold = None,
    skip_invalid: options.SkipInvalid = False,
    device: options.Device = None,
    threads: options.Threads = None,
    precision: options.Precision = None,
) -> None:
    """Score a model or saved predictions with SQuAD's metrics."""
    if model and predictions:
        raise PyqaError("give --model or --predictions, not both")
    if predictions and threshold is not None:
        raise PyqaError("--threshold is for a model's answers, not for saved --predictions")
    with joining() as world:
        dataset = read_dataset(file, skip_invalid=skip_invalid, labelled=True)
        if predictions:
            metrics = score(dataset, read_predictions(predictions))
        else:
            reader = pyqa.load(
                model or None,
                device=world.device(device or "cpu"),
                precision=precision,
                threshold=threshold,
                threads=threads,
            )
            metrics = score_reader(reader, dataset, always_answer, world)
    if world.leads:
        print_json(metrics)
