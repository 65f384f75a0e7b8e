"""Reads each supported file format as a stream of records."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from pyqa.datasets.formats.json_files import json_records
from pyqa.datasets.formats.records import Item
from pyqa.datasets.formats.tables import table_records
from pyqa.errors import PyqaError, needing_extra
from pyqa.io.files import open_bytes

_ARCHIVES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # zip, which .xlsx is, and .xls


def file_records(path: Path) -> Iterator[Item]:
    """Yields a file's records. The content decides the format; the name only breaks ties."""
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    with open_bytes(path) as file:
        head = file.peek(64)
        opening = head.removeprefix(codecs.BOM_UTF8).lstrip()[:1]
        if head.startswith(b"PAR1"):
            with needing_extra("parquet", f"{path} is a Parquet file, which"):
                from pyqa.datasets.formats.parquet import parquet_records
            yield from parquet_records(file, path)
        elif head.startswith(_ARCHIVES):
            raise PyqaError(f"{path}: it is a workbook or an archive; save or unpack it as CSV")
        elif opening == b"{" or (
            kind not in (".csv", ".tsv") and (opening in b"[" or (b"\0" in head and "json" in kind))
        ):
            yield from json_records(file, path, is_lines=kind in (".jsonl", ".ndjson"))
        else:
            yield from table_records(file, path)
