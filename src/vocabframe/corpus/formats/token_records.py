"""Token records that the user made: a row for each token, or a list of them for each document."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import polars as pl
import pyarrow as pa

from vocabframe.corpus.formats.memory import arrow_tables
from vocabframe.corpus.groups import joined, names_of, periods_of, with_pandas_names
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.errors import CorpusError, Flag, Place, notify
from vocabframe.settings import ReadConfig
from vocabframe.show.text import plural, quote
from vocabframe.text.hashing import TextHash

_ROWS, _LISTS = 2**18, 2**11  # read at a time
_TEXT = (pl.String, pl.Categorical, pl.Enum)


def read_records(
    records: Any, record: SourceRecord, config: ReadConfig, *, documents: bool, in_order: bool
) -> Iterator[pl.DataFrame]:
    """One frame or more of (document, text, kind) and perhaps `group`, all as text.

    It fills in `record`. With `in_order`, a frame holds whole documents, or is refused.
    """
    digest = TextHash()
    try:
        tables = _tables(records, record, config.by_fields)
        table = next(tables, pl.LazyFrame(schema={"text": pl.List(pl.String)}))
        name = _token_column(schema := table.collect_schema(), config, record.path)
        has_lists = _is_list(schema[name])
        if documents and not has_lists and "document" not in schema:
            raise CorpusError(
                f"{Place(record.path)} has no column named document. Add one to count documents."
            )
        if in_order and not has_lists:
            raise CorpusError(
                f"{Place(record.path)} has a row for each token, and {Flag('ngrams')} needs a "
                "list of tokens for each document. "
                'Gather them: group_by("document").agg("text").'
            )
        columns = [*_columns(schema, name), *_group(schema, config, record.path)]
        empty = table.select(columns).clear().collect()
        size = _LISTS if has_lists else _ROWS
        selected = (each.select(columns) for each in chain([table], tables))
        frames = chain(
            [empty], (f for each in selected for f in each.collect_batches(chunk_size=size))
        )
        for frame in _lists(frames, record) if has_lists else _rows(frames, record, documents):
            if len(frame):
                digest.update(*frame.fill_null("").rechunk().to_arrow().to_batches()[0].columns)
            record.bytes += int(frame["text"].str.len_bytes().cast(pl.UInt64).sum())
            yield frame.drop_nulls("text")
    except (pl.exceptions.PolarsError, OSError) as error:
        raise CorpusError(
            f"{Place(record.path)} cannot be read as token records: {str(error).splitlines()[0]}. "
            "Give a Parquet file with a text column."
        ) from error
    record.sha256, record.reading = digest.hexdigest(), "records"


def _rows(
    frames: Iterable[pl.DataFrame], record: SourceRecord, documents: bool
) -> Iterator[pl.DataFrame]:
    row, seen = 1, []
    for frame in frames:
        for name in ("text", "document") if documents else ("text",):
            if (bad := frame[name].fill_null("") == "").any():
                raise CorpusError(
                    f"{Place(record.path, row + bad.arg_true()[0], 'row')}: {name} is null or "
                    "empty. Filter such rows out."
                )
        seen.append(frame.select("document", "^group$").drop_nulls("document").unique())
        row += len(frame)
        yield frame
    known = pl.concat(seen).unique()["document"]
    record.documents = known.n_unique()
    if documents and len(known) > record.documents:
        raise CorpusError(
            f"{Place(record.path)}: document {known.filter(known.is_duplicated()).min()!r} is in "
            f"several groups. Give each document one, or leave out {Flag('documents', True)}."
        )


def _lists(frames: Iterable[pl.DataFrame], record: SourceRecord) -> Iterator[pl.DataFrame]:
    """An empty list is a document, and comes as one row whose text is null."""
    for given in frames:
        lists = [name for name, dtype in given.schema.items() if dtype == pl.List]
        frame = given.drop("document").with_row_index(
            "document", record.documents + record.null_rows
        )
        frame = frame.cast({"document": pl.String})
        is_bad = pl.col("text").list.eval(pl.element().fill_null("") == "").list.any()
        if len(bad := frame.filter(is_bad)):
            raise CorpusError(
                f"{Place(record.path, int(bad['document'][0]) + 1, 'row')}: a token is null or "
                "empty. Filter such tokens out."
            )
        record.null_rows += frame["text"].null_count()
        record.documents += frame["text"].count()
        yield frame.drop_nulls("text").explode(lists, empty_as_null=True)
    if record.null_rows:
        notify("left_out", f"left out {plural(record.null_rows, 'null row')}: {record.path}")


def _tables(records: Any, record: SourceRecord, by: tuple[str, ...]) -> Iterator[pl.LazyFrame]:
    """One frame, or a stream's parts in turn."""
    try:
        if isinstance(records, str | os.PathLike):
            record.path = os.fsencode(records).decode(errors="backslashreplace")
            yield pl.scan_parquet(os.path.abspath(records), glob=False)
        elif isinstance(records, pl.DataFrame | pl.LazyFrame):
            yield records.lazy()
        elif type(records).__module__.startswith("pandas"):
            yield pl.DataFrame(
                with_pandas_names(records, by) if records.ndim == 2 else records
            ).lazy()
        elif isinstance(records, Mapping | pl.Series | pa.Array | pa.ChunkedArray):
            yield pl.DataFrame(records).lazy()
        elif (tables := arrow_tables(records)) is not None:
            yield from (pl.DataFrame(table).lazy() for table in tables)
        else:
            items = iter(records)
            while part := list(islice(items, _LISTS)):
                if any(isinstance(item, str) for item in part):
                    raise TypeError("an item is a text, and not a list of tokens")
                are_rows = isinstance(part[0], Mapping)
                rows = part if are_rows else pl.Series("text", part, pl.List(pl.String))
                yield pl.DataFrame(rows, infer_schema_length=None).lazy()
    except (TypeError, ValueError) as error:
        raise CorpusError(
            f"records: {str(error).splitlines()[0]}. Give a frame, lists or a Parquet file."
        ) from error


def _is_list(dtype: Any) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner in _TEXT


def _token_column(schema: pl.Schema, config: ReadConfig, path: str) -> str:
    """The one that was named, or else `text`, or else the only one that holds lists."""
    if len(config.text_field) > 1:
        raise CorpusError(f"Token records are one column. Give one {Flag('text_field')}.")
    lists = [name for name, dtype in schema.items() if _is_list(dtype)]
    usual = lists[0] if len(lists) == 1 and "text" not in schema else "text"
    name = next(iter(config.text_field), usual)
    if name not in lists and schema.get(name) not in _TEXT:
        raise CorpusError(
            f"{Place(path)} has no string column named {name}, only "
            f"{', '.join(schema) or 'none'}. "
            "Token records have a row for each token (document, position, text, kind), or a list "
            f"of tokens for each document. {Flag('text_field')} names their column."
        )
    if lists and name not in lists and not config.text_field and "document" not in schema:
        raise CorpusError(
            f"{Place(path)} has lists of tokens beside its column text. Pass "
            f"{Flag('text_field', lists[0])}, or {Flag('text_field', 'text')} if that has them."
        )
    return name


def _columns(schema: pl.Schema, name: str) -> Iterator[pl.Expr]:
    nothing, has_lists = pl.lit(None, pl.String), _is_list(schema[name])
    dtype = pl.List(pl.String) if has_lists else pl.String
    is_numbered = "document" in schema and not has_lists
    yield (pl.col("document").cast(pl.String) if is_numbered else nothing).alias("document")
    yield pl.nth(schema.names().index(name)).cast(dtype).alias("text")
    has_kinds = "kind" in schema and _is_list(schema["kind"]) == has_lists
    yield (pl.col("kind").cast(dtype) if has_kinds else nothing).alias("kind")


def _group(schema: pl.Schema, config: ReadConfig, path: str) -> Iterator[pl.Expr]:
    def named(values: pl.Series) -> pl.Series:
        *others, last = (names_of(each).replace("", None) for each in values.struct.unnest())
        if config.period:
            periods, is_number = periods_of(last, config.period), schema[by[-1]].is_numeric()
            if len(bad := last.filter(periods.is_null() | is_number).drop_nulls()):
                raise CorpusError(
                    f"{Place(path)}: {by[-1]} holds {quote(bad[0], 40)}, not a date such as "
                    f"2020-01-31. Check {Flag('by')}."
                )
            last = periods
        return pl.Series(map(joined, *others, last), dtype=pl.String) if others else last

    for name in (by := config.by_fields):
        if name not in schema or schema[name].is_nested():
            raise CorpusError(
                f"{Place(path)} has no column of single values named {name}, only "
                f"{', '.join(schema)}. Check {Flag('by')}."
            )
    if by:
        fields = pl.struct(pl.nth(schema.names().index(name)) for name in by)
        yield fields.map_batches(named, pl.String, is_elementwise=True).alias("group")
