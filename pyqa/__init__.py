"""Extractive question answering that is fast enough to run anywhere."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyqa.errors import PyqaError, needing_extra, needing_torch
from pyqa.reader.answer import Answer

# Imported when used, so that commands which need no model do not wait for NumPy.
if TYPE_CHECKING:
    from pyqa.datasets.reading import Source
    from pyqa.evaluation.report import Report
    from pyqa.reader.pipeline import Pipeline
    from pyqa.reader.reader import Reader
    from pyqa.store.names import ModelNames

__version__ = "0.1.0"
__all__ = ["Answer", "PyqaError", "evaluate", "fit", "load", "pipeline", "report"]


def load(
    model: "ModelNames" = None,
    *,
    device: str | None = None,
    precision: str | None = None,
    threshold: float | None = None,
    threads: int | None = None,
) -> "Reader":
    """Opens "accurate" (the default), "fast", a trained model's folder, or a Hugging Face
    model; or a list of them, as an ensemble. It runs on the CPU unless given a `device`.

    `threshold` is how likely an answer must be, in place of the model's own choice. `threads`
    defaults to one for each processor that this process may use."""
    from pyqa.loading import load_reader

    return load_reader(model, device, precision, threshold, threads)


def pipeline(
    task: str = "question-answering",
    model: Any = None,
    *,
    tokenizer: Any = None,
    device: Any = None,
    precision: str | None = None,
    threads: int | None = None,
    **options: Any,
) -> "Pipeline":
    """A reader behind the interface of the question-answering pipeline of transformers 4."""
    from pyqa.loading import pipeline_reader
    from pyqa.reader.pipeline import Pipeline

    if task != "question-answering":
        raise PyqaError(f"the only task is 'question-answering', not {task!r}")
    return Pipeline(lambda: pipeline_reader(model, tokenizer, device, precision, threads), options)


def fit(
    train: "Source",
    dev: "Source | None" = None,
    *,
    weights: Sequence[float] | None = None,
    teacher_on: "Source | None" = None,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    skip_invalid: bool = False,
    config: str | PathLike[str] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Does what `pyqa train` does, on a file, a list of files, or rows. `settings` are named as
    its flags are.

    Returns the model's folder, as "model", and its scores."""
    with needing_torch("training"):
        from pyqa.training.run import run
    from pyqa.processes import joining
    from pyqa.training.settings import Settings
    from pyqa.training.sources import Sources

    if train is None:
        raise PyqaError("there are no questions to learn from")
    chosen = Settings.from_python(settings, Path(config) if config else None)
    with joining() as world:
        sources = Sources(train, dev, None, skip_invalid, weights, teacher_on)
        return run(chosen, sources, Path(out) if out else None, resume, world)


def evaluate(
    data: "Source",
    model: "Reader | ModelNames" = None,
    *,
    always_answer: bool = False,
    threshold: float | None = None,
    skip_invalid: bool = False,
    device: str | None = None,
    threads: int | None = None,
) -> dict[str, float]:
    """Scores a model on a file or on rows. Returns SQuAD's official metrics, and what abstaining
    costs and gains."""
    from pyqa.datasets.reading import read_dataset
    from pyqa.evaluation.predictions import score_reader

    dataset = read_dataset(data, skip_invalid=skip_invalid, labelled=True)
    return score_reader(_reader(model, device, threshold, threads), dataset, always_answer)


def report(
    data: "Source",
    model: "Reader | ModelNames" = None,
    *,
    threshold: float | None = None,
    skip_invalid: bool = False,
    device: str | None = None,
    threads: int | None = None,
) -> "Report":
    """Answers labelled questions, and gives figures and a page about where the reader fails."""
    with needing_extra("report", "a report"):
        from pyqa.evaluation.report import Report
    from pyqa.datasets.reading import read_dataset

    dataset = read_dataset(data, skip_invalid=skip_invalid, labelled=True)
    return Report(_reader(model, device, threshold, threads), dataset)


def _reader(
    model: "Reader | ModelNames", device: str | None, threshold: float | None, threads: int | None
) -> "Reader":
    from pyqa.reader.reader import Reader

    reader = model if isinstance(model, Reader) else load(model, device=device)
    changes = {"threshold": threshold, "threads": threads}
    return reader.replace(**{name: x for name, x in changes.items() if x is not None})
