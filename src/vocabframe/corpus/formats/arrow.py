"""Parquet files, Arrow files and any other stream of Arrow tables."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.corpus.batches import Piece, pack
from vocabframe.corpus.find.ignored import METADATA_KEY, OWN_OUTPUT
from vocabframe.corpus.formats.fields import Records, is_text_type, settle
from vocabframe.corpus.groups import names_of
from vocabframe.corpus.open.streams import DamagedError
from vocabframe.corpus.reading import Reading, is_utf8
from vocabframe.errors import CorpusError, Flag, Place

_MOST_ROWS = 2**15
_EXTENSION, _ARGUMENTS = b"ARROW:extension:name", b"ARROW:extension:metadata"
_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view())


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
        elif ours and b'"total_tokens"' in ours and not reading.config.text_field:
            raise CorpusError(
                f"{Place(reading.record.path)} holds counts that vocabframe made, and is no "
                f"corpus. Pass it to {Flag('counts')}, or pass {Flag('text_field')} text to read "
                "its types as documents."
            )
        # Some writers leave the footer's own number of rows at 0.
        elif any(about.row_group(index).num_rows for index in range(about.num_row_groups)):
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
        dict.fromkeys(set(schema.names) & set(reading.beside), False)
        | {
            path: is_text_type(kind) or (asked and kind in (*_BINARY, pa.null()))
            for path, kind, _ in leaves
        },
    )
    wanted = (*reading.fields, *reading.beside)
    return list(dict.fromkeys(column for path, _, column in leaves if {path, column} & set(wanted)))


def read_tables(tables: Iterable[pa.Table | pa.RecordBatch], reading: Reading) -> Iterator[Piece]:
    reading.unit = "row"
    row, records, columns = 1, None, []
    for whole in tables:
        for start in range(0, len(whole), _MOST_ROWS):
            if records is None:
                columns = settle_columns(whole.schema, reading)
                records = Records(reading)
            part = whole.slice(start, _MOST_ROWS)
            table = pa.table({name: _column(part, name, reading) for name in columns})
            yield from _documents(table, row, records)
            row += len(table)


def _documents(table: pa.Table, first: int, records: Records) -> Iterator[Piece]:
    reading, typed = records.reading, table
    if reading.by in table.column_names and _is_spelled(table[reading.by].type, reading):
        spelled = names_of(pl.Series(table[reading.by])).to_arrow()
        table = table.set_column(table.column_names.index(reading.by), reading.by, spelled)
    if (texts := records.add_columns(table)) is not None:
        yield texts
        return
    rows = enumerate(_as_python(table, bool(reading.by)), first)
    pieces = (piece for number, record in rows for piece in records.add(number, record))
    own = [name for name in reading.carried or () if name in typed.column_names]
    if not own:
        yield from pieces
        return
    for batch in pack(pieces):  # carried columns get their own types back
        assert batch.labels is not None
        values = pl.DataFrame(typed.select(own))[batch.labels["row"] - (first - 1)]
        yield replace(batch, labels=batch.labels.with_columns(values)).as_piece()


def _is_spelled(kind: pa.DataType, reading: Reading) -> bool:
    """Whether Polars names a group of this type. A number must not pass for a year."""
    is_fit = pa.types.is_temporal if reading.config.period else pa.types.is_primitive
    return bool(is_fit(kind) and not pa.types.is_duration(kind))


def _column(table: pa.Table | pa.RecordBatch, name: str, reading: Reading) -> pa.Array:
    """pandas stores a Period as a number, which only pandas can spell."""
    field, column = table.field(at := table.schema.names.index(name)), table[at]
    marks = field.metadata or {}
    if isinstance(field.type, pa.ExtensionType):
        marks = {_EXTENSION: field.type.extension_name.encode()}
        marks[_ARGUMENTS] = field.type.__arrow_ext_serialize__()
    if name != reading.by or marks.get(_EXTENSION) != b"pandas.period":
        return _plain(column)
    try:
        import pandas  # type: ignore[import-untyped]
    except ImportError:
        problem = f": {name} holds periods of pandas. Install pandas, or store them as text."
        raise CorpusError(f"{Place(reading.record.path)}{problem}") from None
    numbers, unit = pl.Series(column.cast(pa.int64())), json.loads(marks[_ARGUMENTS])["freq"]
    names = {n: str(pandas.Period(ordinal=n, freq=unit)) for n in numbers.unique().drop_nulls()}
    return numbers.replace_strict(names, default=None, return_dtype=pl.String).to_arrow()


def _plain(column: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(column.type):
        return column
    kind = pa.large_string() if is_text_type(column.type.value_type) else column.type.value_type
    return column.cast(pa.dictionary(column.type.index_type, kind)).cast(kind)


def _as_python(table: pa.Table, dates: bool) -> list[dict[str, object]]:
    sound = all(is_utf8(column) for column in table.columns)
    schema = pa.schema([f.with_type(_for_python(f.type, sound, dates)) for f in table.schema])
    return list((table if schema == table.schema else table.cast(schema)).to_pylist())


def _for_python(kind: pa.DataType, sound: bool, dates: bool) -> pa.DataType:
    """A type of which Python can take every value. With `dates`, those may name groups."""
    inside = partial(_for_python, sound=sound, dates=dates)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(inside(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(inside(kind.key_type), inside(kind.item_type))
    if hasattr(kind, "value_type"):  # a list or a dictionary
        inner = inside(kind.value_type)
        if inner == kind.value_type:
            return kind
        return inner if pa.types.is_dictionary(kind) else pa.large_list(inner)
    if dates and (pa.types.is_date(kind) or pa.types.is_timestamp(kind)):
        return pa.large_string()
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):  # nanoseconds need pandas
        return pa.int64() if kind.bit_width == 64 else pa.int32()
    # Writers do not always check their strings. As bytes, each is judged on its own.
    return pa.large_binary() if is_text_type(kind) and not sound else kind


def _leaves(kind: pa.DataType, path: str) -> Iterator[tuple[str, pa.DataType]]:
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, f"{path}.{field.name}")
    elif hasattr(kind, "value_type"):  # a list or a dictionary
        item = kind.value_type
        if pa.types.is_struct(item) and {"type", "text"} <= {field.name for field in item}:
            yield path, item.field("text").type  # the parts of a chat message
        yield from _leaves(item, path)
    else:
        yield path, kind
