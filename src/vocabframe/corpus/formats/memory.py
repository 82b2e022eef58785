"""Documents that a Python program holds: frames, tables, data sets and iterables."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from vocabframe.corpus.batches import Batch, as_texts
from vocabframe.corpus.formats.arrow import read_tables
from vocabframe.corpus.formats.fields import check_distinct, settle
from vocabframe.corpus.formats.records import Item, documents
from vocabframe.corpus.open.streams import Advance
from vocabframe.corpus.reading import Reading
from vocabframe.errors import CorpusError
from vocabframe.text.hashing import TextHash, buffers

_ROWS = 2**13


def read_memory(given: Any, reading: Reading, advance: Advance) -> Iterator[Batch]:
    """Yield the documents and fill in `reading.record`. Their content alone is their identity."""
    record, digest, reading.unit = reading.record, TextHash(), "row"
    for batch in map(reading.counted, documents(_items(given, reading), reading)):
        record.bytes += (size := len(buffers(batch.texts)[0]))
        if advance:
            advance(size)
        beside = [each.tolist() for each in (batch.times, batch.groups) if each is not None]
        spelled = (as_texts([str(value or "").encode() for value in each]) for each in beside)
        texts = batch.texts.fill_null("") if batch.texts.null_count else batch.texts
        digest.update(texts, *spelled)
        yield batch
    how = {"with counts": reading.count_field, "in groups": reading.by, "as chats": reading.is_chat}
    how[f'period="{reading.config.period}"'] = reading.config.period
    record.reading = " ".join(["documents", *(words for words, holds in how.items() if holds)])
    record.sha256 = digest.hexdigest()


def arrow_tables(source: Any) -> Any:
    """A source's rows as Arrow tables of a few each, or None if it is nothing that gives Arrow."""
    kind = type(source)  # some frames take any attribute for a column
    if isinstance(source, pl.LazyFrame):
        return (part.to_arrow() for part in source.collect_batches())
    if isinstance(source, pl.DataFrame):
        return (part.to_arrow() for part in source.iter_slices(_ROWS))
    if kind.__module__.startswith("datasets.") and hasattr(kind, "iter"):
        return source.with_format("arrow").iter(_ROWS)
    if hasattr(kind, "to_arrow_reader"):  # DuckDB would give a million rows at a time
        return source.to_arrow_reader(_ROWS)
    if hasattr(kind, "scanner"):  # a PyArrow dataset, which would read far ahead
        source = source.scanner(batch_size=_ROWS, batch_readahead=2, fragment_readahead=1)
    if hasattr(type(source), "to_reader"):
        return source.to_reader()
    if not hasattr(type(source), "__arrow_c_stream__"):
        return None
    return pa.RecordBatchReader.from_stream(source)


def _items(given: Any, reading: Reading) -> Iterator[Item]:
    kind = type(given)
    if isinstance(given, pl.Series | pa.Array | pa.ChunkedArray):
        given = pa.table({next(iter(reading.asked), "text").removesuffix("[]"): given})
    elif kind.__module__.startswith("pandas") and hasattr(kind, "isna"):
        given = _from_pandas(given, reading)
    try:
        if (tables := arrow_tables(given)) is not None:
            yield from read_tables(tables, reading)
            return
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError) as error:
        problem = str(error).strip().partition("\n")[0]
        raise CorpusError(f"The {kind.__name__} cannot be read: {problem}.") from error
    is_other = isinstance(given, Mapping | bytes) or hasattr(kind, "token_to_id")
    if is_other or not isinstance(given, Iterable):
        advice = "Give paths, a frame, one split of a data set, or an iterable of documents"
        raise CorpusError(f"A {kind.__name__} is no corpus. {advice}.")
    yield from enumerate(given, 1)


def _from_pandas(frame: Any, reading: Reading) -> Any:
    """An Arrow table, or else a record for each row."""
    frame = frame.to_frame("text") if frame.ndim == 1 else frame.rename(columns=str)
    try:
        return pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowException, ValueError):  # mixed or bad values, to be judged row by row
        if not reading.config.text_field:
            settle(reading, {name: kind.kind == "O" for name, kind in frame.dtypes.items()})
        check_distinct(reading, list(frame.columns), [*reading.fields, *reading.asked])
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
        return (dict(zip(frame.columns, row, strict=True)) for row in rows)
