"""Extractive question answering that is fast enough to run anywhere."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyqa.errors import PyqaError, needing_extra
from pyqa.inference.answer import Answer

# Imported when used, so that commands which need no model do not wait for torch.
if TYPE_CHECKING:
    from pyqa.evaluation.report import Report
    from pyqa.inference.pipeline import Pipeline
    from pyqa.inference.reader import Reader
    from pyqa.models.names import ModelNames

__all__ = ["Answer", "PyqaError", "load", "pipeline", "report"]


def load(
    model: "ModelNames" = None,
    *,
    device: str | None = None,
    precision: str | None = None,
) -> "Reader":
    """Opens "fast" (the default), "accurate", a trained model's folder, or a Hugging Face
    checkpoint; or a list of them, as an ensemble. It runs on a GPU if there is one."""
    from pyqa.inference.loading import load_reader

    return load_reader(model, device, precision)


def pipeline(task: str = "question-answering", model: Any = None, **options: Any) -> "Pipeline":
    """A reader behind the interface of the question-answering pipeline of transformers 4."""
    from pyqa.inference.pipeline import Pipeline

    if task != "question-answering":
        raise PyqaError(f"the only task is 'question-answering', not {task!r}")
    return Pipeline(model, **options)


def report(
    data: str | PathLike[str], model: "Reader | ModelNames" = None, *, device: str | None = None
) -> "Report":
    """Answers labelled questions, and gives figures and a page about where the reader fails."""
    with needing_extra("report", "a report"):
        from pyqa.evaluation.report import Report
    from pyqa.data.squad import read_squad
    from pyqa.inference.reader import Reader

    dataset = read_squad(Path(data))
    return Report(model if isinstance(model, Reader) else load(model, device=device), dataset)


def evaluate(
    data: Any, model: "Reader | ModelNames" = None, *, device: str | None = None
) -> dict[str, float]:
    """SQuAD's official metrics of a model's answers to labelled questions."""
    from pyqa.data.examples import Dataset
    from pyqa.data.squad import read_squad
    from pyqa.evaluation.metrics import score
    from pyqa.evaluation.predictions import answer_texts, predict_examples
    from pyqa.inference.reader import Reader

    dataset = Dataset(Path(), data, False) if isinstance(data, list) else read_squad(data)
    reader = model if isinstance(model, Reader) else load(model, device=device)
    return score(dataset, answer_texts(predict_examples(reader, dataset.examples)))
