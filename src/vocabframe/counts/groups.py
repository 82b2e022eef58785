"""Counts by group, in long form: (group, text, kind, count) and perhaps `documents`.

The rows stand in the order of their types' ranking, and within a type by group. So the plain
counts are the sums of neighbouring rows, and one sort serves both tables.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.corpus.groups import part_of
from vocabframe.engine.ranking import Ranking
from vocabframe.settings import FORMAT_VERSION
from vocabframe.storage.parquet import StoredTable, damaged, write_parquet
from vocabframe.vocabulary import merge_counts

_text = pl.col("text")
GROUPS = "groups.parquet"
_OWN = ("group", "text", "kind", "count", "documents", "weighted")  # beside those of the fields


def with_totals(rows: pl.DataFrame) -> pl.DataFrame:
    """Ready to be ranked: `count` is now the type's, and `own` the row's. Plain counts pass."""
    if "group" not in rows.columns:
        return rows
    types = merge_counts([rows.select("text", "kind", "count")])
    return rows.drop("kind").rename({"count": "own"}).join(types, on="text")


def without_totals(ranking: Ranking) -> Iterator[pl.DataFrame]:
    """Ranked rows as they were before `with_totals`, in frames of whole types."""
    columns = "group", "text", "kind", pl.col("own").alias("count"), "^documents$"
    return whole_types(frame.select(columns) for frame in ranking())


def totals(rows: pl.DataFrame) -> pl.DataFrame:
    """The plain counts of rows that hold whole types."""
    last = _text.ne_missing(_text.shift(-1))
    running = pl.col("^(count|documents)$").cum_sum()
    ends = rows.drop("group").with_columns(running).filter(last)
    return ends.with_columns(
        pl.col(name) - pl.col(name).shift(fill_value=0) for name in ends.columns[2:]
    )


def whole_types(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows in one frame or more, with no type in two."""
    held = None
    for frame in frames:
        held = frame if held is None else pl.concat([held, frame])
        if start := held.select((_text == _text.last()).arg_max()).item():
            yield held[:start]
            held = held[start:]
    if held is not None:
        yield held


def with_fields(rows: pl.DataFrame, by: str | Sequence[str] | None) -> pl.DataFrame:
    """With a column after `group` for each field, if there are several."""
    fields = () if isinstance(by, str) else by or ()
    parts = (
        part_of(pl.col("group"), index).alias(f"by_{name}" if name in _OWN else name)
        for index, name in enumerate(fields)
    )
    return rows.select("group", *parts, pl.exclude("group"))


def write_groups(rows: Ranking, corpus_id: str, by: str | Sequence[str] | None, path: Path) -> None:
    header = {"format_version": FORMAT_VERSION, "corpus_id": corpus_id}
    write_parquet(path, (with_fields(frame.drop("kind"), by) for frame in rows()), header)


def stored_rows(stored: StoredTable, schema: dict[str, Any]) -> Iterator[pl.DataFrame]:
    """Rows of `group` and these columns, in frames of whole types."""

    def frames() -> Iterator[pl.DataFrame]:
        for whole in stored.frames():
            frame = whole.select(name for name in whole.columns if name in _OWN)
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
