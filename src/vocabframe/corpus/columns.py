"""The documents of a whole Arrow table at once, where no row needs judging."""

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.corpus.batches import Labelled
from vocabframe.corpus.reading import Reading, is_utf8
from vocabframe.hashing import buffers


def is_text_type(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def at_once(table: pa.Table, reading: Reading) -> pa.Array | Labelled | None:
    """What `Records` would give, if the fields are columns of sound values; else None."""
    columns = [_texts(table, field, reading) for field in reading.fields]
    counts = _counts(table, reading.count_field) if reading.count_field else 1
    groups = _texts(table, reading.by, reading) if reading.by else ""
    if reading.carried is not None or any(each is None for each in (*columns, counts, groups)):
        return None
    texts = columns[0]
    if len(columns) > 1:
        by_row = np.arange(len(table) * len(columns)).reshape(len(columns), -1).T.ravel()
        texts = pa.concat_arrays(columns).take(by_row)
    assert texts is not None
    reading.record.null_rows += texts.null_count
    if not reading.beside:
        return texts.drop_null() if texts.null_count else texts
    rows = pl.DataFrame({"row": np.arange(len(table))}).with_columns(
        times=counts, group=pl.Series(groups).replace("", None) if reading.by else None
    )
    rows = rows[np.arange(len(table)).repeat(len(columns))]
    kept = (rows["times"] > 0) & pl.Series(texts.is_valid())
    return Labelled(
        texts.filter(kept.to_arrow()),
        rows["times"].filter(kept).to_list() if reading.count_field else None,
        rows["group"].filter(kept).to_list() if reading.by else None,
    )


def _texts(table: pa.Table, name: str, reading: Reading) -> pa.Array | None:
    if name not in table.column_names or not is_text_type(table[name].type):
        return None
    column = table[name].cast(pa.large_string()).combine_chunks()
    longest = np.diff(buffers(column)[1]).max(initial=0)
    return column if longest <= reading.config.max_record_size and is_utf8(column) else None


def _counts(table: pa.Table, name: str) -> pl.Series | None:
    if name not in table.column_names or not pa.types.is_integer(table[name].type):
        return None
    counts = pl.Series(table[name])
    return None if counts.has_nulls() or (counts < 0).any() else counts
