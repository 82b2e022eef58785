"""`groups.parquet`, which stands beside a result's `counts.parquet` and adds up to it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.artifacts.parquet import StoredTable, damaged, write_parquet
from vocabframe.config import FORMAT_VERSION
from vocabframe.groups import totals, whole_types
from vocabframe.vocabulary import Ranking

GROUPS = "groups.parquet"


def write_groups(rows: Ranking, corpus_id: str, path: Path) -> None:
    header = {"format_version": FORMAT_VERSION, "corpus_id": corpus_id}
    write_parquet(path, (frame.drop("kind") for frame in rows()), header)


def stored_rows(stored: StoredTable, schema: dict[str, Any]) -> Iterator[pl.DataFrame]:
    """Rows of `group` and these columns, in frames of whole types."""

    def frames() -> Iterator[pl.DataFrame]:
        for frame in stored.frames():
            required = frame.drop("group", "kind", strict=False).null_count()
            if frame.schema != pl.Schema({"group": pl.String, **schema}) or any(required.row(0)):
                raise damaged(stored.path, "its columns are not those of counts by group")
            yield frame

    return whole_types(frames())


def beside(path: Path, corpus_id: str, schema: dict[str, Any], counts: Ranking) -> Ranking:
    """The rows of the groups.parquet beside a counts file. Only their reader misses that file."""
    path = path.with_name(GROUPS)
    opened = StoredTable(path) if path.exists() else None
    own = {name: dtype for name, dtype in schema.items() if name != "kind"}

    def rows() -> Iterator[pl.DataFrame]:
        stored = opened or StoredTable(path)
        if stored.header.get("corpus_id") != corpus_id:
            raise damaged(path, "it is of another corpus than counts.parquet")
        return _with_kinds(stored_rows(stored, own), counts(), pl.DataFrame(schema=schema), path)

    return rows


def _with_kinds(
    frames: Iterable[pl.DataFrame], counts: Iterator[pl.DataFrame], held: pl.DataFrame, path: Path
) -> Iterator[pl.DataFrame]:
    """Walks both files in step, which also shows that they agree."""
    problem = damaged(path, "its rows do not add up to counts.parquet")
    for frame in frames:
        rows = frame.insert_column(2, pl.lit(None, pl.String).alias("kind"))
        sums = totals(rows).drop("kind")
        while len(held) < len(sums) and (more := next(counts, None)) is not None:
            held = pl.concat([held, more])
        types, held = held[: len(sums)], held[len(sums) :]
        if not types.drop("kind").equals(sums):
            raise problem
        yield rows.with_columns(types["kind"].gather(rows["text"].rle_id()))
    if len(held) or any(map(len, counts)):
        raise problem
