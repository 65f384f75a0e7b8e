"""Extractive question answering that is fast enough to run anywhere."""

from os import PathLike
from typing import TYPE_CHECKING

from pyqa.errors import PyqaError
from pyqa.inference.answer import Answer

if TYPE_CHECKING:
    from pyqa.inference.reader import Reader

__all__ = ["Answer", "PyqaError", "load"]


def load(model: str | PathLike[str], *, device: str | None = None) -> "Reader":
    """Opens a trained model's folder. Without `device`, it runs on a GPU if there is one."""
    # Imported here, so that commands which need no model do not wait for torch.
    from pathlib import Path

    from pyqa.inference.hardware import choose_hardware
    from pyqa.inference.reader import Reader
    from pyqa.models.folder import load_model

    return Reader(load_model(Path(model)), choose_hardware(device))
