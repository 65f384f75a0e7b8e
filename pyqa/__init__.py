"""Extractive question answering that is fast enough to run anywhere."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from pyqa.errors import PyqaError
from pyqa.inference.answer import Answer

# Imported when used, so that commands which need no model do not wait for torch.
if TYPE_CHECKING:
    from pyqa.inference.pipeline import Pipeline
    from pyqa.inference.reader import Reader

__all__ = ["Answer", "PyqaError", "load", "pipeline"]


def load(
    model: str | PathLike[str] | None = None,
    *,
    device: str | None = None,
    precision: str | None = None,
) -> "Reader":
    """Opens "fast" (the default), "accurate", a trained model's folder, or a Hugging Face
    checkpoint. Without `device`, it runs on a GPU if there is one."""
    from pyqa.inference.loading import load_reader

    return load_reader(model, device, precision)


def pipeline(task: str = "question-answering", model: Any = None, **options: Any) -> "Pipeline":
    """A reader behind the interface of the question-answering pipeline of transformers 4."""
    from pyqa.inference.pipeline import Pipeline

    if task != "question-answering":
        raise PyqaError(f"the only task is 'question-answering', not {task!r}")
    return Pipeline(model, **options)
