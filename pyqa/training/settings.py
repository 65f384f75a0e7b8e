"""Settings as a user gives them: in flags, and in a TOML file."""

import difflib
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from pyqa.data.files import decode, read_bytes
from pyqa.errors import PyqaError
from pyqa.training.config import TrainConfig


class Settings(NamedTuple):
    values: dict[str, Any]
    file_of: dict[str, Path]  # for the values that came from a file

    @classmethod
    def gather(cls, flags: Mapping[str, Any], file: Path | None) -> Self:
        given = {
            name: flags[name]
            for name in TrainConfig.model_fields
            if flags.get(name) not in (None, ())
        }
        if file is None:
            return cls(given, {})
        written = _read_toml(file)
        return cls(written | given, dict.fromkeys(written.keys() - given.keys(), file))

    def over(self, defaults: Mapping[str, Any]) -> Self:
        return self._replace(values={**defaults, **self.values})

    def to_toml(self) -> str:
        """Without the device, which belongs to a machine. JSON writes these values as TOML does."""
        values = self.config().model_dump(mode="json", include=self.values.keys() - {"device"})
        return "".join(
            f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items()
        )

    def config(self) -> TrainConfig:
        try:
            return TrainConfig(**self.values)
        except ValidationError as error:
            problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if not problem["loc"]:
            raise PyqaError(cause)
        if (name := str(problem["loc"][0])) in self.file_of:
            raise PyqaError(f"{self.file_of[name]}: {name} = {problem['input']!r}: {cause}")
        raise PyqaError(f"--{name.replace('_', '-')} {problem['input']}: {cause}")


def _read_toml(path: Path) -> dict[str, Any]:
    """A setting is named as its flag is, in either letter case, with hyphens or underscores."""
    try:
        written = tomllib.loads(decode(read_bytes(path), path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PyqaError(f"{path}: not valid TOML: {error}") from None
    values = {}
    for key, value in written.items():
        if isinstance(value, dict):
            raise PyqaError(f"{path}: [{key}] is a table; write only lines of name = value")
        if (name := key.lower().replace("-", "_")) not in TrainConfig.model_fields:
            near = difflib.get_close_matches(name, TrainConfig.model_fields, n=1)
            hint = f"; did you mean {near[0]}?" if near else ""
            raise PyqaError(f"{path}: there is no setting {key!r}{hint}")
        if name in values:
            raise PyqaError(f"{path}: {name} is set twice")
        values[name] = value
    return values
