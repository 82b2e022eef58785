"""Token records that the user made: a row for each token, or a list of them for each document."""

import os
from collections.abc import Iterator, Mapping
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
_SHAPES = (
    "Token records are a Parquet file, a frame or lists, with a row for each token (document, "
    "position, text, kind) or a list of tokens for each document."
)


def read_records(
    records: Any, record: SourceRecord, config: ReadConfig, *, documents: bool, in_order: bool
) -> Iterator[pl.DataFrame]:
    """One frame or more of (document, text, kind) and perhaps `group`, all as text.

    It fills in `record`. With `in_order`, a frame holds whole documents, or is refused.
    """
    if isinstance(records, str | os.PathLike):
        record.path = os.fsencode(records).decode(errors="backslashreplace")
    digest, row, seen = TextHash(), 0, []
    try:
        for given in _frames(records, record, config, documents, in_order):
            has_lists = given["text"].dtype == pl.List
            frame = _exploded(given, row, record) if has_lists else given
            _check_filled(given, row, record, documents and not has_lists)
            if len(frame):
                digest.update(*frame.fill_null("").rechunk().to_arrow().to_batches()[0].columns)
            record.bytes += int(frame["text"].str.len_bytes().cast(pl.UInt64).sum())
            seen.append(given.select("document", "^group$").drop_nulls("document").unique())
            row += len(given)
            yield frame.drop_nulls("text")
    except (pl.exceptions.PolarsError, pa.ArrowException, OSError, TypeError, ValueError) as error:
        raise _error(record, f"{str(error).splitlines()[0]}. {_SHAPES}") from error
    known = pl.concat(seen).unique()["document"]
    if documents and len(twice := known.filter(known.is_duplicated())):
        advice = f"Give each document one, or leave out {Flag('documents', True)}"
        raise _error(record, f"document {twice.min()!r} is in several groups. {advice}.")
    if record.null_rows:
        notify("left_out", f"left out {plural(record.null_rows, 'null row')}: {record.path}")
    record.documents += known.n_unique()
    record.sha256, record.reading = digest.hexdigest(), "records"


def _error(record: SourceRecord, words: str, row: int | None = None) -> CorpusError:
    return CorpusError(f"{Place(record.path, row, 'row')}: {words}")


def _check_filled(frame: pl.DataFrame, row: int, record: SourceRecord, documents: bool) -> None:
    for column in frame.select("text", *["document"] * documents):
        is_empty = pl.element().fill_null("") == ""
        has_lists = column.dtype == pl.List
        bad = column.list.eval(is_empty).list.any() if has_lists else column.fill_null("") == ""
        if bad.any():
            problem = f"{'a token' if has_lists else column.name} is null or empty"
            raise _error(record, f"{problem}. Filter such out.", row + bad.arg_true()[0] + 1)


def _exploded(frame: pl.DataFrame, row: int, record: SourceRecord) -> pl.DataFrame:
    """An empty list is a document, and comes as one row whose text is null."""
    lists = [name for name, dtype in frame.schema.items() if dtype == pl.List]
    frame = frame.drop("document").with_row_index("document", row).cast({"document": pl.String})
    record.null_rows += frame["text"].null_count()
    record.documents += frame["text"].count()
    return frame.drop_nulls("text").explode(lists, empty_as_null=True)


def _frames(
    records: Any, record: SourceRecord, config: ReadConfig, documents: bool, in_order: bool
) -> Iterator[pl.DataFrame]:
    """The columns that are counted, under their usual names. The first frame is empty."""
    tables = _tables(records, config.by_fields)
    first = next(tables, pl.LazyFrame(schema={"text": pl.List(pl.String)}))
    name = _token_column(schema := first.collect_schema(), config, record)
    has_lists, nothing = _is_list(schema[name]), pl.lit(None, pl.String)
    if documents and not has_lists and "document" not in schema:
        raise _error(record, "no column is named document. Add one to count documents.")
    if in_order and not has_lists:
        problem = f"{Flag('ngrams')} needs a list of tokens for each document"
        raise _error(record, f'{problem}. Gather them: group_by("document").agg("text").')
    dtype = pl.List(pl.String) if has_lists else pl.String
    is_numbered = "document" in schema and not has_lists
    has_kinds = "kind" in schema and _is_list(schema["kind"]) == has_lists
    columns = {
        "document": pl.col("document").cast(pl.String) if is_numbered else nothing,
        "text": pl.nth(schema.names().index(name)).cast(dtype),
        "kind": pl.col("kind").cast(dtype) if has_kinds else nothing,
        **({"group": _group(schema, config, record)} if config.by else {}),
    }
    yield first.select(**columns).clear().collect()
    for table in chain([first], tables):
        yield from table.select(**columns).collect_batches(
            chunk_size=_LISTS if has_lists else _ROWS
        )


def _tables(records: Any, by: tuple[str, ...]) -> Iterator[pl.LazyFrame]:
    """One frame, or a stream's parts in turn."""
    if type(records).__module__.startswith("pandas"):
        frame = records if records.ndim == 2 else records.to_frame("text")
        records = with_pandas_names(pa.Table.from_pandas(frame, preserve_index=False), by)
    if isinstance(records, str | os.PathLike):
        yield pl.scan_parquet(os.path.abspath(records), glob=False)
    elif isinstance(records, pl.DataFrame | pl.LazyFrame):
        yield records.lazy()
    elif isinstance(records, Mapping | pl.Series | pa.Array | pa.ChunkedArray):
        yield pl.DataFrame(records).lazy()
    elif (tables := arrow_tables(records)) is not None:
        yield from (pl.DataFrame(table).lazy() for table in tables)
    else:
        items = iter(records)
        while part := list(islice(items, _LISTS)):
            if any(isinstance(item, str) for item in part):
                raise TypeError("an item is a text, and not a list of tokens")
            rows = part if isinstance(part[0], Mapping) else pl.Series("text", part, pl.List(str))
            yield pl.DataFrame(rows, infer_schema_length=None).lazy()


def _is_list(dtype: Any) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner in _TEXT


def _token_column(schema: pl.Schema, config: ReadConfig, record: SourceRecord) -> str:
    """The one that was named, or else `text`, or else the only one that holds lists."""
    lists = [name for name, dtype in schema.items() if _is_list(dtype)]
    name, *more = config.text_field or (lists if "text" not in schema and lists else ["text"])
    if more:
        raise _error(record, f"tokens are one column. Give one to {Flag('text_field')}.")
    if name not in lists and schema.get(name) not in _TEXT:
        problem = f"it has no string column named {name}, only {', '.join(schema) or 'none'}"
        raise _error(record, f"{problem}. {_SHAPES} {Flag('text_field')} names their column.")
    if lists and name not in lists and not config.text_field and "document" not in schema:
        advice = f"Pass {Flag('text_field', lists[0])}, or {Flag('text_field', 'text')}"
        raise _error(record, f"it has lists of tokens beside its column text. {advice}.")
    return name


def _group(schema: pl.Schema, config: ReadConfig, record: SourceRecord) -> pl.Expr:
    def named(values: pl.Series) -> pl.Series:
        *others, last = (names_of(each).replace("", None) for each in values.struct.unnest())
        if config.period:
            periods, is_number = periods_of(last, config.period), schema[by[-1]].is_numeric()
            if len(bad := last.filter(periods.is_null() | is_number).drop_nulls()):
                problem = f"{by[-1]} holds {quote(bad[0], 40)}, not a date such as 2020-01-31"
                raise _error(record, f"{problem}. Check {Flag('by')}.")
            last = periods
        return pl.Series(map(joined, *others, last), dtype=pl.String) if others else last

    for name in (by := config.by_fields):
        if name not in schema or schema[name].is_nested():
            problem = f"it has no column of single values named {name}, only {', '.join(schema)}"
            raise _error(record, f"{problem}. Check {Flag('by')}.")
    fields = pl.struct(pl.nth(schema.names().index(name)) for name in by)
    return fields.map_batches(named, pl.String, is_elementwise=True)
