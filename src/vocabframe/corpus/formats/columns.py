"""The documents in an Arrow table, taken a column at a time wherever its values are sound."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.corpus.batches import Batch
from vocabframe.corpus.formats.fields import check_found
from vocabframe.corpus.groups import joined, name_of, names_of, periods_of
from vocabframe.corpus.reading import Reading, is_utf8
from vocabframe.errors import Flag
from vocabframe.text.hashing import buffers

TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())


def used_columns(table: pa.Table, reading: Reading) -> pa.Table:
    """Those with a text or a label: without dictionaries, and with numbers and times as groups."""
    used = [*reading.fields, reading.count_field or "", *reading.by, *["tools"] * reading.is_chat]
    columns = {}
    for name in (n for n in table.column_names if any(f"{u}.".startswith(f"{n}.") for u in used)):
        if pa.types.is_dictionary(kind := (column := table[name]).type):
            inner = pa.large_string() if kind.value_type in TEXT_TYPES else kind.value_type
            column, kind = column.cast(pa.dictionary(kind.index_type, inner)).cast(inner), inner
        # A number must not pass for a year.
        is_fit = pa.types.is_temporal if reading.period_for(name) else pa.types.is_primitive
        is_group = name in reading.by and is_fit(kind) and not pa.types.is_duration(kind)
        columns[name] = names_of(pl.Series(column)).to_arrow() if is_group else column
    return pa.table(columns)


def at_once(table: pa.Table, lines: Any, reading: Reading) -> Batch | None:
    """What its rows would give one by one, if the fields are columns of sound values; else None."""
    columns, size = [_texts(table, field, reading) for field in reading.fields], len(lines)
    if any(each is None for each in columns) or (columns[1:] and reading.every_row):
        return None
    texts, rows = columns[0], np.arange(size).repeat(len(columns))
    if columns[1:]:
        texts = pa.concat_arrays(columns).take(rows + np.tile(range(len(columns)), size) * size)
    return labelled(texts, rows, table, lines, reading)


def labelled(texts: Any, rows: Any, table: pa.Table, lines: Any, reading: Reading) -> Batch | None:
    """Texts from these rows of the table, with their counts and groups. None if one is bad."""
    if not (reading.beside or reading.carries):
        reading.record.null_rows += texts.null_count
        reading.row += len(lines)
        return Batch(texts.drop_null() if texts.null_count else texts)
    counts = _counts(table, reading.count_field) if reading.count_field else np.ones(len(lines))
    groups: list[Any] = [_groups(table, field, len(lines), reading) for field in reading.by]
    if any(each is None for each in (counts, *groups)):
        return None
    reading.record.null_rows += texts.null_count
    kept = pl.Series(counts[rows] > 0) & (reading.every_row or pl.Series(texts.is_valid()))
    if not kept.all():
        texts, rows = texts.filter(kept.to_arrow()), rows[kept.to_numpy()]
    names = list(map(joined, *groups)) if groups[1:] else next(iter(groups), None)
    names = pl.Series(names, dtype=pl.String).gather(rows) if groups else None
    first, reading.row = reading.row, reading.row + len(lines)
    return reading.batch(texts, counts[rows], names, first + rows, np.asarray(lines)[rows])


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


def _counts(table: pa.Table, name: str) -> Any:
    kind = table[name].type if name in table.column_names else pa.null()
    if not (pa.types.is_integer(kind) or (kind in TEXT_TYPES and is_utf8(table[name]))):
        return None
    counts = pl.Series(table[name]).cast(pl.UInt64, strict=False)
    return None if counts.has_nulls() else counts.to_numpy()


def with_carried(batch: Batch, table: pa.Table, first: int, reading: Reading) -> Batch:
    """With the columns and keys that are carried. The table begins at the row `first`."""
    names = reading.carried_among(dict.fromkeys([*table.column_names, *reading.keys]))
    if not names or batch.rows is None or not len(batch.rows):
        return batch
    # By slices, since `take` does not know every type.
    runs = np.split(batch.rows, np.flatnonzero(np.diff(batch.rows) != 1) + 1)
    table, columns = pa.concat_tables(table.slice(int(r[0]) - first, len(r)) for r in runs), {}
    for name in names:
        flat, key = table, reading.keys.get(name)
        for _ in range(name.count(".")):
            flat = flat if name in flat.column_names else flat.flatten()
        if key and name not in flat.column_names:
            flat = pa.table({name: pa.repeat(pa.scalar(key.value, key.kind), len(batch.rows))})
        check_found(reading, [name], flat.column_names)
        if not is_utf8(column := flat[name]):
            raise reading.error(f"{name} holds bytes that are not UTF-8. Check {Flag('encoding')}.")
        columns[name] = column
    return replace(batch, columns=pa.table(columns))


def as_records(table: pa.Table, size: int, reading: Reading) -> list[Any]:
    sound, dates = all(map(is_utf8, table.columns)), bool(reading.by)
    schema = pa.schema([f.with_type(_for_python(f.type, sound, dates)) for f in table.schema])
    rows = (table if schema == table.schema else table.cast(schema)).to_pylist() or [{}] * size
    return list(map(_without_nulls, rows)) if reading.is_chat else rows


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
