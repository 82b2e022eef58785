"""Parquet files, Arrow files and any other stream of Arrow tables."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.corpus.find.ignored import METADATA_KEY, OWN_OUTPUT
from vocabframe.corpus.formats.columns import BINARY_TYPES, TEXT_TYPES
from vocabframe.corpus.formats.fields import check_distinct, settle
from vocabframe.corpus.formats.records import Item
from vocabframe.corpus.groups import with_pandas_names
from vocabframe.corpus.open.streams import DamagedError
from vocabframe.corpus.reading import Reading
from vocabframe.errors import Flag

_MOST_ROWS = 2**15


def read_arrow(file: IO[bytes], form: str, reading: Reading) -> Iterator[Item]:
    try:
        yield from read_tables(_ipc(file) if form == "arrow" else _parquet(file, reading), reading)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None):
            raise
        name = "Arrow IPC" if form == "arrow" else "Parquet"
        raise DamagedError(f"this is damaged or not {name} ({str(error).strip()})") from error


def _ipc(file: IO[bytes]) -> Any:
    has_footer = file.read(6) == b"ARROW1"  # the datasets library writes the stream form
    file.seek(0)
    reader = pa.ipc.open_file(file) if has_footer else pa.ipc.open_stream(file)
    return map(reader.get_batch, range(reader.num_record_batches)) if has_footer else reader


def _parquet(file: IO[bytes], reading: Reading) -> Iterator[pa.Table]:
    parquet = pq.ParquetFile(
        file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
    )
    ours = (parquet.metadata.metadata or {}).get(METADATA_KEY)
    if ours is not None and not reading.source.named:
        reading.record.note("ignored", OWN_OUTPUT)
        return
    if ours and b'"total_tokens"' in ours and not reading.asked:
        raise reading.error(
            f"these are counts that vocabframe made. Pass them to {Flag('counts')}, or pass "
            f"{Flag('text_field', 'text')} to read their types as documents."
        )
    columns: list[str] = []
    for index in range(parquet.num_row_groups):  # some writers leave the footer's sum of rows at 0
        if (group := parquet.metadata.row_group(index)).num_rows:
            columns = columns or _settle(parquet.schema_arrow, reading) or parquet.schema.names[:1]
            # With a dictionary, the stored size says little of how large the rows are.
            is_coded = any(group.column(i).has_dictionary_page for i in range(group.num_columns))
            rows = max(group.num_rows * reading.block // max(group.total_byte_size, 1), 1)
            rows = min(rows, 2**10 if is_coded else _MOST_ROWS)
            batches = parquet.iter_batches(rows, [index], columns, use_threads=False)
            for first in batches:  # small ones are gathered, since each table has a fixed cost
                more = min(reading.block // (first.nbytes + 1), 16) * (len(first) <= 2**10)
                yield pa.Table.from_batches([first, *islice(batches, more)])


def _settle(schema: pa.Schema, reading: Reading) -> list[str]:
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


def read_tables(tables: Iterable[pa.Table | pa.RecordBatch], reading: Reading) -> Iterator[Item]:
    columns: list[str] = []
    for whole in tables:
        for start in range(0, len(whole), _MOST_ROWS):
            columns = columns or _settle(whole.schema, reading)
            part = whole.slice(start, _MOST_ROWS).select([*map(whole.schema.names.index, columns)])
            lines = np.arange(len(part)) + reading.row + 1
            yield lines, with_pandas_names(pa.table(part), reading.by)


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
