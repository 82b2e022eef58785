"""Token records that the user made: a frame, or a Parquet file."""

import os
from collections.abc import Iterator
from typing import Any

import polars as pl

from vocabframe.corpus.manifest import SourceRecord
from vocabframe.errors import CorpusError
from vocabframe.hashing import TextHash

_ROWS = 2**18


def read_records(records: Any, record: SourceRecord, documents: bool) -> Iterator[pl.DataFrame]:
    """One frame or more of (document, text, kind), all as text. Fills in `record`."""
    digest, seen = TextHash(), []
    try:
        frames = _select(_lazy(records, record), record.path, documents)
        yield frames.clear().collect()
        row = 1
        for frame in frames.collect_batches(chunk_size=_ROWS):
            for name in ("text", "document") if documents else ("text",):
                if (bad := frame[name].fill_null("") == "").any():
                    raise CorpusError(
                        f"{record.path}, row {row + bad.arg_true()[0]}: {name} is null or empty. "
                        "Filter such rows out."
                    )
            digest.update(*frame.fill_null("").rechunk().to_arrow().to_batches()[0].columns)
            seen.append(frame["document"].drop_nulls().unique())
            record.bytes += int(frame["text"].str.len_bytes().cast(pl.UInt64).sum())
            row += len(frame)
            yield frame
    except (pl.exceptions.PolarsError, OSError) as error:
        raise CorpusError(
            f"{record.path} cannot be read as token records: {str(error).splitlines()[0]}. "
            "Give a Parquet file with a text column."
        ) from error
    record.sha256, record.reading = digest.hexdigest(), "records"
    record.documents = pl.concat(seen).n_unique() if seen else 0


def _lazy(records: Any, record: SourceRecord) -> pl.LazyFrame:
    if isinstance(records, str | os.PathLike):
        record.path = os.fsencode(records).decode(errors="backslashreplace")
        return pl.scan_parquet(os.path.abspath(records), glob=False)
    if isinstance(records, pl.DataFrame | pl.LazyFrame):
        return records.lazy()
    try:
        return pl.DataFrame(records).lazy()
    except (TypeError, ValueError) as error:
        raise CorpusError(f"records: {error}. Give a frame or a Parquet file.") from error


def _select(frames: pl.LazyFrame, name: str, documents: bool) -> pl.LazyFrame:
    schema = frames.collect_schema()
    if schema.get("text") not in (pl.String, pl.Categorical, pl.Enum):
        raise CorpusError(
            f"{name} has no string column named text, only {', '.join(schema) or 'none'}. "
            "Token records have a row for each token: document, position, text, kind."
        )
    if documents and "document" not in schema:
        raise CorpusError(f"{name} has no column named document. Add one to count documents.")
    return frames.select(
        (pl.col(column) if column in schema else pl.lit(None)).cast(pl.String).alias(column)
        for column in ("document", "text", "kind")
    )
