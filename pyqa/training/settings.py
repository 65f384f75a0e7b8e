"""Collects training settings from flags, Python keywords and TOML files."""

import difflib
import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from pyqa.errors import PyqaError, cause_of
from pyqa.io.files import decode, read_bytes
from pyqa.training.config import TrainConfig

_OF_THE_MACHINE = {"device", "precision"}
# These may change on resuming. A run that diverged needs a lower rate, and files may have moved:
# the checkpoint's checksums verify their content.
_FREE_UNTIL_FINISHED = {"learning_rate", "vectors", "word_table", "init", "teacher"}


class Settings(NamedTuple):
    """The values that the user gave, and where from, so that an error can name the place."""

    values: dict[str, Any]
    file_of: dict[str, Path]  # for the values that came from a file
    in_python: bool = False

    @classmethod
    def gather(cls, flags: Mapping[str, Any], file: Path | None) -> Self:
        """Merges the flags that were given with a TOML file. Flags win."""
        given = {
            name: flags[name]
            for name in TrainConfig.model_fields
            if flags.get(name) not in (None, ())
        }
        if file is None:
            return cls(given, {})
        written = _read_toml(file)
        return cls(written | given, dict.fromkeys(written.keys() - given.keys(), file))

    @classmethod
    def from_python(cls, keywords: Mapping[str, Any], file: Path | None) -> Self:
        for name in keywords:
            _known_name(name)
        given = {
            name: os.fspath(x) if isinstance(x, os.PathLike) else x for name, x in keywords.items()
        }
        return cls.gather(given, file)._replace(in_python=True)

    def over(self, defaults: Mapping[str, Any]) -> Self:
        """Adds `defaults` for the settings that were not given."""
        return self._replace(values={**defaults, **self.values})

    def resuming(self, saved: dict[str, Any], file: Path, is_finished: bool) -> Self:
        """Merges these settings with a saved run's, and refuses changes to the run."""
        earlier = self._replace(values=saved, file_of=dict.fromkeys(saved, file))
        merged = self.over(saved)
        before, now = earlier.config().as_saved(), merged.config().as_saved()
        free = _OF_THE_MACHINE if is_finished else _OF_THE_MACHINE | _FREE_UNTIL_FINISHED
        for name in sorted((before.keys() | now.keys()) - free):
            if _plain(before.get(name)) != _plain(now.get(name)):
                raise PyqaError(
                    f"{file.parent} holds a run with {name} {before.get(name)},"
                    f" not {now.get(name)}; for other settings, start a new run from it with --init"
                )
        return merged

    def to_toml(self) -> str:
        """Returns the given settings as TOML, without those that describe the machine."""
        values = self.config().model_dump(
            mode="json", include=self.values.keys() - {"device", "threads"}
        )
        # Strings, numbers and lists are written the same in JSON and TOML.
        return "".join(
            f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items()
        )

    def config(self) -> TrainConfig:
        """Validates the settings. An error names the flag, keyword or file at fault."""
        try:
            return TrainConfig(**self.values)
        except ValidationError as error:
            problem = error.errors()[0]
        cause = cause_of(problem)
        if not problem["loc"]:
            raise PyqaError(cause)
        if (name := str(problem["loc"][0])) in self.file_of:
            raise PyqaError(f"{self.file_of[name]}: {name} = {problem['input']!r}: {cause}")
        if self.in_python:
            raise PyqaError(f"{name}={problem['input']!r}: {cause}")
        raise PyqaError(f"--{name.replace('_', '-')} {problem['input']}: {cause}")


def _plain(value: Any) -> Any:
    """Normalises a value for comparison, so that `m`, `./m/` and `["m"]` are equal."""
    values = value if isinstance(value, list) else [value]
    return [os.path.normpath(x) if isinstance(x, str) else x for x in values]


def _read_toml(path: Path) -> dict[str, Any]:
    """Reads settings named as their flags are, in any case, with hyphens or underscores."""
    try:
        written = tomllib.loads(decode(read_bytes(path), path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PyqaError(f"{path}: not valid TOML: {error}") from None
    values = {}
    for key, value in written.items():
        if isinstance(value, dict):
            raise PyqaError(f"{path}: [{key}] is a table; write only lines of name = value")
        name = _known_name(key.lower().replace("-", "_"), f"{path}: ")
        if name in values:
            raise PyqaError(f"{path}: {name} is set twice")
        values[name] = value
    return values


def _known_name(name: str, place: str = "") -> str:
    if name not in TrainConfig.model_fields:
        near = difflib.get_close_matches(name, TrainConfig.model_fields, n=1)
        hint = f"; did you mean {near[0]}?" if near else ""
        raise PyqaError(f"{place}there is no setting {name!r}{hint}")
    return name
