"""Parquet files of flat rows."""

from collections.abc import Iterator
from io import BufferedReader, BytesIO
from pathlib import Path

import pyarrow
import pyarrow.parquet

from pyqa.datasets.formats.objects import object_records
from pyqa.datasets.formats.records import Item, find_fields
from pyqa.errors import PyqaError
from pyqa.io.files import read_rest
from pyqa.io.limits import check_unpacked

_ROWS_AT_ONCE = 64


def parquet_records(file: BufferedReader, path: Path) -> Iterator[Item]:
    source = file if file.seekable() else BytesIO(read_rest(file, path))
    try:
        table = pyarrow.parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_unpacked(sum(group.total_byte_size for group in groups), source.seek(0, 2))
        names = table.schema_arrow.names
        columns = [names[at] for at in find_fields(names).values()]
        batches = table.iter_batches(_ROWS_AT_ONCE, columns=columns, use_threads=False)
        yield from object_records(row for batch in batches for row in batch.to_pylist())
    except PyqaError as error:
        raise PyqaError(f"{path}: {error}") from None
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0]
        raise PyqaError(f"{path}: the Parquet file is cut off or damaged ({cause})") from None
