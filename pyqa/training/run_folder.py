"""A run's folder: its settings, its checkpoint while it is unfinished, and its result."""

import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from pyqa.errors import PyqaError
from pyqa.io.json_values import read_json
from pyqa.io.outputs import DRAFT_PREFIX, check_empty_folder, write_output
from pyqa.nn.saving import as_arrays, as_tensors
from pyqa.store.folder import CONFIG, SETTINGS
from pyqa.store.tensor_file import read_arrays, write_arrays

CHECKPOINT, CHECKPOINT_VERSION = "checkpoint.safetensors", 2
_ALWAYS_SAVED = {"epochs", "batch_size", "negatives", "keep_last", "seed"}


class Checkpoint(NamedTuple):
    tensors: dict[str, Tensor]
    notes: dict[str, Any]


class RunFolder(NamedTuple):
    """Reads and writes the files of a run.

    A run writes its settings, then a checkpoint, then a model, then its result, and only then
    deletes the checkpoint. In that order, it can be killed between any two writes and resumed.
    """

    path: Path
    resume: bool = False

    def saved_settings(self) -> dict[str, Any] | None:
        """Returns the settings of the run to resume, or None if a new run may start here."""
        settings = self._settings()
        is_unfinished = (self.path / CHECKPOINT).exists() or not (self.path / CONFIG).exists()
        if settings and is_unfinished and not self.resume:
            raise PyqaError(
                f"{self.path} holds an unfinished run; add --resume, or choose another --out"
            )
        if not (settings and self.resume):
            check_empty_folder(self.path)
            return None
        if not is_unfinished and not isinstance(settings.get("result"), dict):
            raise PyqaError(
                f"{self.path} holds a model but no checkpoint; go on from it with --init"
            )
        return settings

    def _settings(self) -> dict[str, Any] | None:
        """Reads the settings file. Returns None if it is absent, or pyqa did not write it."""
        if not (path := self.path / SETTINGS).is_file():
            return None
        settings = read_json(path)
        return settings if isinstance(settings, dict) and settings.keys() >= _ALWAYS_SAVED else None

    def prepare(self) -> Checkpoint | None:
        """Checks the folder again, deletes leftover drafts, and returns any checkpoint.

        Call it with the folder locked: another run may have used it since the first check.
        """
        if "result" in (self.saved_settings() or {}):
            raise PyqaError(f"{self.path} holds a run that has finished")
        for draft in self.path.glob(f"{DRAFT_PREFIX}*"):
            shutil.rmtree(draft, ignore_errors=True)
        if not (path := self.path / CHECKPOINT).exists():
            return None
        arrays, notes = read_arrays(path)
        version = notes.get("format_version") if isinstance(notes, dict) else None
        if version not in range(1, CHECKPOINT_VERSION + 1):
            cause = f"has format {version}; upgrade pyqa" if version else "is damaged"
            raise PyqaError(f"{path}: the checkpoint {cause}")
        return Checkpoint(as_tensors(arrays), notes)

    def write_settings(self, settings: dict[str, Any]) -> None:
        write_output(self.path / SETTINGS, json.dumps(settings, indent=2) + "\n")

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        notes = {"format_version": CHECKPOINT_VERSION, **checkpoint.notes}
        write_arrays(self.path / CHECKPOINT, as_arrays(checkpoint.tensors), notes)

    def drop_checkpoint(self) -> None:
        (self.path / CHECKPOINT).unlink(missing_ok=True)
