"""What a model's name stands for: a bundled reader, a folder, or a model on the hub."""

import re
import reprlib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from pyqa.errors import PyqaError
from pyqa.io.json_values import read_json

ModelName = str | PathLike[str] | None
ModelNames = ModelName | Sequence[ModelName]  # Several make an ensemble.

DEFAULT_MODEL, QUICK_MODEL = "accurate", "fast"
BUNDLED = {name: Path(__file__).parents[1] / "pretrained" / name for name in ("fast", "accurate")}

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def each_name(models: ModelNames) -> list[Any]:
    if not isinstance(models, list | tuple):
        return [models]
    if not models:
        raise PyqaError("an ensemble needs at least one model")
    return list(models)


def model_files(models: ModelNames) -> list[Path]:
    """Lists the files in the models' local folders, so that no output overwrites them."""
    folders = filter(None, map(local_folder, each_name(models)))
    return [file for folder in folders for file in folder.iterdir()]


def local_folder(model: ModelName) -> Path | None:
    """Returns a model's local folder, or None for a name on the Hugging Face hub. A path object
    always means a folder, and a local model's folder wins over a bundled name."""
    if model is None:
        return BUNDLED[DEFAULT_MODEL]
    if not isinstance(model, str | PathLike) or model == "":
        raise PyqaError(f"a model is a name or a folder, not {reprlib.repr(model)}")
    folder = Path(model)
    if isinstance(model, str) and model in BUNDLED and not (folder / "config.json").exists():
        return BUNDLED[model]
    if folder.is_dir():
        return folder
    # A mistyped local path must not be looked up on the hub.
    looks_local = folder.exists() or (len(folder.parts) > 1 and folder.parent.is_dir())
    if isinstance(model, str) and _HUB_NAME.fullmatch(model) and not looks_local:
        return None
    raise PyqaError(f"{model}: no such model folder")


def own_folder(model: ModelName) -> Path | None:
    """Returns a pyqa model's folder, or None for a Hugging Face model, local or on the hub."""
    if folder := local_folder(model):
        fields = read_json(folder / "config.json")
        if not isinstance(fields, dict) or "model_type" not in fields:
            return folder
    return None
