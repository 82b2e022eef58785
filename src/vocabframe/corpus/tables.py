"""Parquet files, Arrow files and any other stream of Arrow tables."""

from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.corpus.batches import Piece
from vocabframe.corpus.fields import Records, is_text_type, settle
from vocabframe.corpus.litter import METADATA_KEY, OWN_OUTPUT
from vocabframe.corpus.reading import Reading, is_utf8
from vocabframe.corpus.streams import DamagedError

_MOST_ROWS = 2**15
_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view())


def read_table_file(file: IO[bytes], form: str, reading: Reading, named: bool) -> Iterator[Piece]:
    try:
        if form == "arrow":
            yield from _read_arrow(file, reading)
            return
        parquet = pq.ParquetFile(
            file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
        )
        if not named and METADATA_KEY in (parquet.metadata.metadata or {}):
            reading.record.note("ignored", OWN_OUTPUT)
        elif parquet.metadata.num_rows:
            columns = settle_columns(parquet.schema_arrow, reading)
            yield from read_tables(_parquet_batches(parquet, columns, reading.block), reading)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None):
            raise
        name = "Arrow IPC" if form == "arrow" else "Parquet"
        raise DamagedError(f"this is damaged or not {name} ({str(error).strip()})") from error


def _read_arrow(file: IO[bytes], reading: Reading) -> Iterator[Piece]:
    has_footer = file.read(6) == b"ARROW1"  # the datasets library writes the stream form
    file.seek(0)
    if has_footer:
        reader = pa.ipc.open_file(file)
        tables = map(reader.get_batch, range(reader.num_record_batches))
    else:
        tables = pa.ipc.open_stream(file)
    yield from read_tables(tables, reading)


def _parquet_batches(
    parquet: pq.ParquetFile, columns: list[str], block: int
) -> Iterator[pa.RecordBatch]:
    for index in range(parquet.num_row_groups):
        group = parquet.metadata.row_group(index)
        rows = min(max(group.num_rows * block // max(group.total_byte_size, 1), 1), _MOST_ROWS)
        # With a dictionary, the stored size says little of how large the rows are.
        if any(group.column(i).has_dictionary_page for i in range(group.num_columns)):
            rows = min(rows, 2**10)
        yield from parquet.iter_batches(rows, [index], columns, use_threads=False)


def settle_columns(schema: pa.Schema, reading: Reading) -> list[str]:
    """Settle the fields, and name the columns that hold them."""
    leaves = [(path, kind, f.name) for f in schema for path, kind in _leaves(f.type, f.name)]
    asked = bool(reading.config.text_field)
    settle(
        reading,
        {
            path: is_text_type(kind) or (asked and kind in (*_BINARY, pa.null()))
            for path, kind, _ in leaves
        },
    )
    return list(dict.fromkeys(column for path, _, column in leaves if path in reading.fields))


def read_tables(tables: Iterable[pa.Table | pa.RecordBatch], reading: Reading) -> Iterator[Piece]:
    reading.unit = "row"
    row, records, columns = 1, None, []
    for whole in tables:
        for start in range(0, len(whole), _MOST_ROWS):
            if records is None:
                columns = settle_columns(whole.schema, reading)
                records = Records(reading)
            part = whole.slice(start, _MOST_ROWS)
            table = pa.table(
                {name: _plain(part[part.schema.names.index(name)]) for name in columns}
            )
            if (texts := records.add_columns(table)) is not None:
                yield texts
            else:
                for number, record in enumerate(_as_python(table), row):
                    yield from records.add(number, record)
            row += len(table)


def _plain(column: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(column.type):
        return column
    kind = pa.large_string() if is_text_type(column.type.value_type) else column.type.value_type
    return column.cast(pa.dictionary(column.type.index_type, kind)).cast(kind)


def _as_python(table: pa.Table) -> list[dict[str, object]]:
    # Writers do not always check their strings. As bytes, each is judged on its own.
    if not all(is_utf8(column) for column in table.columns):
        table = table.cast(pa.schema([f.with_type(_as_bytes(f.type)) for f in table.schema]))
    return list(table.to_pylist())


def _as_bytes(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_as_bytes(field.type)) for field in kind])
    if hasattr(kind, "value_field"):
        return pa.large_list(_as_bytes(kind.value_type))
    return pa.large_binary() if is_text_type(kind) else kind


def _leaves(kind: pa.DataType, path: str) -> Iterator[tuple[str, pa.DataType]]:
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, f"{path}.{field.name}")
    elif hasattr(kind, "value_type"):  # a list or a dictionary
        yield from _leaves(kind.value_type, path)
    else:
        yield path, kind
