"""Parquet files, Arrow files and any other stream of Arrow tables."""

import json
from collections.abc import Iterable, Iterator
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.corpus.batches import Piece
from vocabframe.corpus.find.ignored import METADATA_KEY, OWN_OUTPUT
from vocabframe.corpus.formats.columns import BINARY_TYPES, TEXT_TYPES, read_table
from vocabframe.corpus.formats.fields import check_distinct, settle
from vocabframe.corpus.formats.records import Records
from vocabframe.corpus.open.streams import DamagedError
from vocabframe.corpus.reading import Reading
from vocabframe.errors import CorpusError, Flag, Place

_MOST_ROWS = 2**15
_EXTENSION, _ARGUMENTS = b"ARROW:extension:name", b"ARROW:extension:metadata"


def read_table_file(file: IO[bytes], form: str, reading: Reading, named: bool) -> Iterator[Piece]:
    try:
        if form == "arrow":
            yield from _read_arrow(file, reading)
            return
        parquet = pq.ParquetFile(
            file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
        )
        about = parquet.metadata
        ours = (about.metadata or {}).get(METADATA_KEY)
        if ours is not None and not named:
            reading.record.note("ignored", OWN_OUTPUT)
        elif ours and b'"total_tokens"' in ours and not reading.asked:
            raise CorpusError(
                f"{Place(reading.record.path)} holds counts that vocabframe made, and is no "
                f"corpus. Pass it to {Flag('counts')}, or pass {Flag('text_field')} text to read "
                "its types as documents."
            )
        # Some writers leave the footer's own number of rows at 0.
        elif any(about.row_group(index).num_rows for index in range(about.num_row_groups)):
            columns = settle_columns(parquet.schema_arrow, reading) or parquet.schema.names[:1]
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
    """Settle the fields if that is still to do, and name the columns to read."""
    leaves = [(path, kind, f.name) for f in schema for path, kind in _leaves(f.type, f.name)]
    texts = (*TEXT_TYPES, *BINARY_TYPES, *[pa.null()] * bool(reading.asked))
    if not reading.fields:
        paths = dict.fromkeys(set(schema.names) & set(reading.beside), False)
        settle(reading, paths | {path: kind in texts for path, kind, _ in leaves})
    wanted = {*reading.fields, *reading.beside, *reading.carried_among(schema.names)}
    wanted |= {"tools"} if reading.is_chat else set()
    columns = list(dict.fromkeys(column for path, _, column in leaves if {path, column} & wanted))
    check_distinct(reading, schema.names, columns)
    return columns


def read_tables(tables: Iterable[pa.Table | pa.RecordBatch], reading: Reading) -> Iterator[Piece]:
    reading.unit = "row"
    records, columns = None, []
    for whole in tables:
        for start in range(0, len(whole), _MOST_ROWS):
            if records is None:
                columns = settle_columns(whole.schema, reading)
                records = Records(reading, has_columns=False)
            part = whole.slice(start, _MOST_ROWS)
            table = pa.table({name: _column(part, name, reading) for name in columns})
            lines = range(records.row + 1, records.row + 1 + len(part))
            yield from read_table(table, lines, records)
    if records:
        records.check_items()


def _column(table: pa.Table | pa.RecordBatch, name: str, reading: Reading) -> pa.Array:
    """pandas stores a Period as a number, which only pandas can spell."""
    field, column = table.field(at := table.schema.names.index(name)), table[at]
    marks = field.metadata or {}
    if isinstance(field.type, pa.ExtensionType):
        marks = {_EXTENSION: field.type.extension_name.encode()}
        marks[_ARGUMENTS] = field.type.__arrow_ext_serialize__()
    if name not in reading.by or marks.get(_EXTENSION) != b"pandas.period":
        return column
    try:
        import pandas  # type: ignore[import-untyped]
    except ImportError:
        problem = f": {name} holds periods of pandas. Install pandas, or store them as text."
        raise CorpusError(f"{Place(reading.record.path)}{problem}") from None
    numbers, unit = pl.Series(column.cast(pa.int64())), json.loads(marks[_ARGUMENTS])["freq"]
    names = {n: str(pandas.Period(ordinal=n, freq=unit)) for n in numbers.unique().drop_nulls()}
    return numbers.replace_strict(names, default=None, return_dtype=pl.String).to_arrow()


def _leaves(kind: pa.DataType, path: str) -> Iterator[tuple[str, pa.DataType]]:
    if pa.types.is_struct(kind) and kind.num_fields:
        for field in kind:
            yield from _leaves(field.type, f"{path}.{field.name}")
    elif hasattr(kind, "value_type"):  # a list or a dictionary
        item = kind.value_type
        if pa.types.is_struct(item) and {"type", "text"} <= {field.name for field in item}:
            yield path, item.field("text").type  # the parts of a chat message
        yield from _leaves(item, path)
    else:
        yield path, kind
