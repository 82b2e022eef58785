"""The documents in an Arrow table, taken a column at a time wherever its values are sound."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.corpus.batches import Labelled, Piece, pack
from vocabframe.corpus.formats.labels import check_beside
from vocabframe.corpus.formats.records import Records
from vocabframe.corpus.groups import joined, name_of, names_of, periods_of
from vocabframe.corpus.reading import Reading, is_utf8
from vocabframe.text.hashing import buffers

TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())


def read_table(table: pa.Table, lines: Sequence[int], records: Records) -> Iterator[Piece]:
    """The next rows of a source whose fields are settled. `lines` has the place of each."""
    reading, first = records.reading, records.row
    carried = _carried(table, len(lines), reading) if reading.carries else None
    used = [*reading.fields, reading.count_field or "", *reading.by, *["tools"] * reading.is_chat]
    names = [n for n in table.column_names if any(f"{u}.".startswith(f"{n}.") for u in used)]
    table = pa.table({name: _plain(table[name], name, reading) for name in names})
    piece = at_once(table, lines, records)
    pieces = _by_row(table, lines, records) if piece is None else [piece]
    if carried is None:
        yield from pieces
        return
    for batch in pack(pieces):
        assert batch.rows is not None
        # By slices, since `take` does not know every type.
        runs = np.split(batch.rows, np.flatnonzero(np.diff(batch.rows) != 1) + 1)
        columns = pa.concat_tables(carried.slice(int(run[0]) - first, len(run)) for run in runs)
        yield replace(batch, columns=columns).as_piece()


def _carried(table: pa.Table, size: int, reading: Reading) -> pa.Table | None:
    for name, key in reading.keys.items():
        if name not in table.column_names:
            values = pa.repeat(pa.scalar(key.value, key.kind), size)
            table = table.append_column(name, values) if table.columns else pa.table({name: values})
    columns = {}
    for name in reading.carried_among(table.column_names):
        flat = table
        for _ in range(name.count(".")):
            flat = flat if name in flat.column_names else flat.flatten()
        check_beside(reading, flat.column_names, [name])
        columns[name] = flat[name]
    return pa.table(columns) if columns else None


def _plain(column: pa.ChunkedArray, name: str, reading: Reading) -> Any:
    """Without a dictionary, and as the names of groups if it is of single numbers or times."""
    if pa.types.is_dictionary(kind := column.type):
        inner = pa.large_string() if kind.value_type in TEXT_TYPES else kind.value_type
        column, kind = column.cast(pa.dictionary(kind.index_type, inner)).cast(inner), inner
    # A number must not pass for a year.
    is_fit = pa.types.is_temporal if reading.period_for(name) else pa.types.is_primitive
    if name in reading.by and is_fit(kind) and not pa.types.is_duration(kind):
        return names_of(pl.Series(column)).to_arrow()
    return column


def at_once(table: pa.Table, lines: Sequence[int], records: Records) -> Piece | None:
    """What `records` would give, if the fields are columns of sound values; else None."""
    reading, size = records.reading, len(lines)
    columns = [_texts(table, field, reading) for field in reading.fields]
    counts = _counts(table, reading.count_field) if reading.count_field else np.ones(size)
    groups = [_groups(table, field, size, reading) for field in reading.by]
    if counts is None or any(each is None for each in (*columns, *groups)):
        return None
    texts, rows = columns[0], np.arange(size).repeat(len(columns))
    if len(columns) > 1:
        if reading.every_row:
            return None
        texts = pa.concat_arrays(columns).take(rows + np.tile(range(len(columns)), size) * size)
    assert texts is not None
    reading.record.null_rows += texts.null_count
    records.found |= {name for name in table.column_names if table[name].null_count < size}
    first, records.row = records.row, records.row + size
    if not (reading.beside or reading.carries):
        return texts.drop_null() if texts.null_count else texts
    kept = pl.Series(counts[rows] > 0) & (reading.every_row or pl.Series(texts.is_valid()))
    rows = rows[kept.to_numpy()]
    labels = {"times": counts[rows].tolist()} if reading.count_field else {}
    if reading.by:
        names = [each.gather(rows).to_list() for each in groups if each is not None]
        labels["groups"] = list(map(joined, *names)) if names[1:] else names[0]
    if reading.carries:
        labels |= {"rows": (rows + first).tolist(), "lines": np.array(lines)[rows].tolist()}
    return Labelled(texts if kept.all() else texts.filter(kept.to_arrow()), labels)


def _texts(table: pa.Table, name: str, reading: Reading) -> pa.Array | None:
    if name not in table.column_names or table[name].type not in (*TEXT_TYPES, *BINARY_TYPES):
        return None
    column = table[name].cast(pa.large_binary()).combine_chunks().view(pa.large_string())
    longest = np.diff(buffers(column)[1]).max(initial=0)
    return column if longest <= reading.config.max_record_size and is_utf8(column) else None


def _groups(table: pa.Table, name: str, size: int, reading: Reading) -> pl.Series | None:
    if name not in table.column_names and name in reading.keys:
        names = pl.repeat(name_of(reading.keys[name].value).decode(), size, eager=True)
    elif (texts := _texts(table, name, reading)) is not None:
        names = pl.Series(texts)
    else:
        return None
    names, period = names.replace("", None), reading.period_for(name)
    groups = periods_of(names, period) if period else names
    return groups if groups.null_count() == names.null_count() else None


def _counts(table: pa.Table, name: str) -> np.ndarray[Any, Any] | None:
    kind = table[name].type if name in table.column_names else pa.null()
    if not (pa.types.is_integer(kind) or (kind in TEXT_TYPES and is_utf8(table[name]))):
        return None
    counts = pl.Series(table[name]).cast(pl.UInt64, strict=False)
    return None if counts.has_nulls() else counts.to_numpy()


def _by_row(table: pa.Table, lines: Sequence[int], records: Records) -> Iterator[Piece]:
    sound, dates = all(map(is_utf8, table.columns)), bool(records.reading.by)
    schema = pa.schema([f.with_type(_for_python(f.type, sound, dates)) for f in table.schema])
    rows = (table if schema == table.schema else table.cast(schema)).to_pylist()
    for line, row in zip(lines, rows or [{}] * len(lines), strict=True):
        yield from records.add(line, _without_nulls(row) if records.reading.is_chat else row)


def _without_nulls(value: Any) -> Any:
    """Arrow gives each message the keys of all, where a chat template would ask which it has."""
    if isinstance(value, dict):
        return {k: _without_nulls(v) for k, v in value.items() if v is not None or k == "content"}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _for_python(kind: pa.DataType, sound: bool, dates: bool) -> pa.DataType:
    """A type of which Python can take every value. With `dates`, those may name groups."""
    converted = partial(_for_python, sound=sound, dates=dates)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(converted(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(converted(kind.key_type), converted(kind.item_type))
    if hasattr(kind, "value_type"):  # a list or a dictionary
        inner = converted(kind.value_type)
        if inner == kind.value_type:
            return kind
        return inner if pa.types.is_dictionary(kind) else pa.large_list(inner)
    if dates and (pa.types.is_date(kind) or pa.types.is_timestamp(kind)):
        return pa.large_string()
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):  # nanoseconds need pandas
        return pa.int64() if kind.bit_width == 64 else pa.int32()
    # Writers do not always check their strings. As bytes, each is judged on its own.
    return pa.large_binary() if kind in TEXT_TYPES and not sound else kind
