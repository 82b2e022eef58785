"""Documents that a Python program holds: frames, tables, data sets and iterables."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from vocabframe.corpus.batches import Piece, as_texts, pack
from vocabframe.corpus.formats.arrow import read_tables
from vocabframe.corpus.formats.fields import Records, match, settle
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
        beside = [each for each in (piece.times, piece.groups) if each is not None]
        spelled = (as_texts([str(value or "").encode() for value in each]) for each in beside)
        digest.update(batch.texts, *spelled)
        yield piece
    how = ["documents", reading.count_field and "with counts", reading.by and "in groups"]
    how.append(reading.config.period and f'period="{reading.config.period}"')
    record.sha256, record.reading = digest.hexdigest(), " ".join(filter(None, how))


def _pieces(documents: Any, reading: Reading) -> Iterator[Piece]:
    library = type(documents).__module__.partition(".")[0]
    if isinstance(documents, pl.Series):
        documents = documents.to_frame(next(iter(reading.config.text_field), "text"))
    elif isinstance(documents, pa.Array | pa.ChunkedArray):
        documents = pa.table({"text": documents})
    elif isinstance(documents, pl.LazyFrame):
        return read_tables((part.to_arrow() for part in documents.collect_batches()), reading)

    if isinstance(documents, pl.DataFrame):
        return read_tables((part.to_arrow() for part in documents.iter_slices(_ROWS)), reading)
    if isinstance(documents, pa.Table | pa.RecordBatch):
        return read_tables([documents], reading)
    if isinstance(documents, pa.RecordBatchReader):
        return read_tables(documents, reading)
    if library == "datasets" and hasattr(documents, "features") and hasattr(documents, "iter"):
        return read_tables(documents.with_format("arrow").iter(_ROWS), reading)
    if library == "pandas" and hasattr(documents, "isna"):
        return _from_pandas(documents, reading)
    if isinstance(documents, Mapping | bytes) or not isinstance(documents, Iterable):
        raise CorpusError(
            f"A {type(documents).__name__} is no corpus. Give paths, a frame, one split of a "
            "data set, or an iterable of documents."
        )
    return _from_items(documents, reading)


def _from_pandas(frame: Any, reading: Reading) -> Iterator[Piece]:
    frame = frame.to_frame("text") if frame.ndim == 1 else frame.rename(columns=str)
    frame = with_pandas_names(frame, [match(name, frame.columns) or "" for name in reading.beside])
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowException, ValueError):  # mixed or bad values, to be judged row by row
        if not reading.config.text_field:
            settle(reading, {name: kind.kind == "O" for name, kind in frame.dtypes.items()})
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
        return _from_items((dict(zip(frame.columns, row, strict=True)) for row in rows), reading)
    return read_tables([table], reading)


def _from_items(items: Iterable[Any], reading: Reading) -> Iterator[Piece]:
    records = Records(reading)
    for row, item in enumerate(items, 1):
        yield from records.add(row, item)
    yield from records.finish()
