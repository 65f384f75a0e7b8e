"""Safetensors files with a checksum, since the format itself does not notice a changed byte."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from pyqa.errors import PyqaError
from pyqa.io.outputs import write_output

_KEY = "pyqa"  # One key, as safetensors writes several in a random order.


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: Any = None) -> None:
    """`notes` is anything that JSON can hold."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = json.dumps({"crc32": checksum(tensors, notes), "notes": notes})
    write_output(path, safetensors.torch.save(tensors, {_KEY: header}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors and the notes. A file with no checksum is taken as it is."""
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            header = json.loads((file.metadata() or {}).get(_KEY, "{}"))
        if header and header["crc32"] != checksum(tensors, header["notes"]):
            raise ValueError("its checksum is wrong")
    except (
        OSError,
        safetensors.SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        RuntimeError,
    ) as error:
        raise PyqaError(f"{path}: the file is missing or damaged ({error})") from error
    return tensors, header.get("notes") if header else None


def checksum(tensors: Mapping[str, Tensor], notes: Any = None) -> int:
    crc = zlib.crc32(json.dumps([sorted(tensors), notes]).encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, crc)
    return crc
