"""Reads a model's training log."""

from pathlib import Path

from pyqa.errors import PyqaError
from pyqa.io.files import read_bytes
from pyqa.io.json_values import field, parse_json
from pyqa.store.folder import METRICS

# For "loss", "exact_match" and "f1": pairs of a step and the value there.
History = dict[str, list[tuple[int, float]]]


def read_history(folder: Path | None) -> History:
    if folder is None or not (path := folder / METRICS).is_file():
        return {}
    history: History = {}
    # Text after the last line end is an incomplete row.
    for number, line in enumerate(read_bytes(path).split(b"\n")[:-1], start=1):
        row = parse_json(line, path, first_line=number)
        try:
            step = field(row, "step", int)
            for name in {"loss", "exact_match", "f1"} & row.keys():
                history.setdefault(name, []).append((step, field(row, name, float, int)))
        except PyqaError as error:
            raise PyqaError(f"{path}: line {number}: {error}") from None
    return history
