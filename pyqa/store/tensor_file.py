"""Safetensors files with a checksum, since the format itself does not notice a changed byte."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from pyqa.errors import PyqaError
from pyqa.io.outputs import write_output

_KEY = "pyqa"  # One key, as safetensors writes several in a random order.


def write_arrays(path: Path, arrays: Mapping[str, NDArray], notes: Any = None) -> None:
    """Writes the arrays with a checksum, and with `notes`, which may be any JSON value."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = json.dumps({"crc32": checksum(arrays, notes), "notes": notes})
    write_output(path, safetensors.numpy.save(arrays, {_KEY: header}))


def read_arrays(path: Path) -> tuple[dict[str, NDArray], Any]:
    """Returns the arrays and the notes, after verifying the checksum if the file has one."""
    try:
        with safetensors.safe_open(path, framework="np") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            header = json.loads((file.metadata() or {}).get(_KEY, "{}"))
        if header and header["crc32"] != checksum(arrays, header["notes"]):
            raise ValueError("its checksum is wrong")
    except (
        OSError,
        safetensors.SafetensorError,
        AttributeError,
        ValueError,
        LookupError,
        TypeError,
    ) as error:
        raise PyqaError(f"{path}: the file is missing or damaged ({error})") from error
    return arrays, header.get("notes") if header else None


def checksum(arrays: Mapping[str, NDArray], notes: Any = None) -> int:
    crc = zlib.crc32(json.dumps([sorted(arrays), notes]).encode())
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].ravel().view(np.uint8).data, crc)
    return crc
