"""Documents that a Python program holds: frames, tables, data sets and iterables."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from vocabframe.corpus.batches import Piece, as_texts, pack
from vocabframe.corpus.formats.arrow import read_tables
from vocabframe.corpus.formats.fields import check_distinct, match, settle
from vocabframe.corpus.formats.records import Records
from vocabframe.corpus.groups import with_pandas_names
from vocabframe.corpus.reading import Reading
from vocabframe.errors import CorpusError
from vocabframe.text.hashing import TextHash, buffers

_ROWS = 2**13


def read_memory(
    documents: Any, reading: Reading, advance: Callable[[int], None] | None = None
) -> Iterator[Piece]:
    """Yield the documents and fill in `reading.record`. Their content alone is their identity."""
    record, digest = reading.record, TextHash()
    reading.unit = "row"
    for batch in pack(map(reading.counted, _pieces(documents, reading))):
        size = len(buffers(batch.texts)[0])
        record.bytes += size
        if advance:
            advance(size)
        piece = batch.as_piece()
        beside = [piece.labels[name] for name in ("times", "groups") if name in piece.labels]
        spelled = (as_texts([str(value or "").encode() for value in each]) for each in beside)
        texts = batch.texts.fill_null("") if batch.texts.null_count else batch.texts
        digest.update(texts, *spelled)
        yield piece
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


def _pieces(documents: Any, reading: Reading) -> Iterator[Piece]:
    name = type(documents).__name__
    if isinstance(documents, pl.Series | pa.Array | pa.ChunkedArray):
        documents = pa.table({next(iter(reading.asked), "text").removesuffix("[]"): documents})
    if type(documents).__module__.startswith("pandas") and hasattr(documents, "isna"):
        yield from _from_pandas(documents, reading)
        return
    try:
        if (tables := arrow_tables(documents)) is not None:
            yield from read_tables(tables, reading)
            return
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError) as error:
        problem = str(error).strip().partition("\n")[0]
        raise CorpusError(f"The {name} cannot be read: {problem}. Mend its query.") from error
    is_other = isinstance(documents, Mapping | bytes) or hasattr(type(documents), "token_to_id")
    if is_other or not isinstance(documents, Iterable):
        raise CorpusError(
            f"A {name} is no corpus. Give paths, a frame, one split of a data set, or an iterable "
            "of documents."
        )
    yield from _from_items(documents, reading)


def _from_pandas(frame: Any, reading: Reading) -> Iterator[Piece]:
    frame = frame.to_frame("text") if frame.ndim == 1 else frame.rename(columns=str)
    frame = with_pandas_names(frame, [match(name, frame.columns) or "" for name in reading.beside])
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowException, ValueError):  # mixed or bad values, to be judged row by row
        if not reading.config.text_field:
            settle(reading, {name: kind.kind == "O" for name, kind in frame.dtypes.items()})
        check_distinct(reading, list(frame.columns), [*reading.fields, *reading.asked])
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
        return _from_items((dict(zip(frame.columns, row, strict=True)) for row in rows), reading)
    return read_tables([table], reading)


def _from_items(items: Iterable[Any], reading: Reading) -> Iterator[Piece]:
    records = Records(reading)
    for row, item in enumerate(items, 1):
        yield from records.add(row, item)
    yield from records.finish()
