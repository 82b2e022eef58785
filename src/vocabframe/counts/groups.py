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
    sums, is_last = pl.col("^(count|documents)$"), _text.ne_missing(_text.shift(-1))
    running = rows.drop("group").with_columns(sums.cum_sum()).filter(is_last)
    return running.with_columns(sums - sums.shift(fill_value=0))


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


def write_groups(rows: Ranking, corpus_id: str, by: str | Sequence[str] | None, path: Path) -> None:
    """With a column after `group` for each field, if there are several."""
    fields = [
        part_of(pl.col("group"), index).alias(f"by_{name}" if name in _OWN else name)
        for index, name in enumerate(() if isinstance(by, str) else by or ())
    ]
    frames = (frame.select("group", *fields, pl.exclude("group", "kind")) for frame in rows())
    write_parquet(path, frames, {"format_version": FORMAT_VERSION, "corpus_id": corpus_id})


def stored_rows(stored: StoredTable, schema: Any, has_groups: bool) -> Iterator[pl.DataFrame]:
    """A file's rows of these columns. With `group` before them, a frame holds whole types."""
    wanted = pl.Schema({"group": pl.String, **schema} if has_groups else schema)

    def checked(frame: pl.DataFrame) -> pl.DataFrame:
        own = frame.select(name for name in frame.columns if name in _OWN or not has_groups)
        nulls = own.drop("group", "kind", strict=False).null_count()
        if own.schema != wanted or any(nulls.row(0)):
            raise damaged(stored.path, "its columns are not those of counts")
        return own

    frames = map(checked, stored.frames())
    return whole_types(frames) if has_groups else frames


def beside(file: StoredTable, schema: dict[str, Any], counts: Ranking) -> Ranking:
    """The rows of the groups.parquet beside a counts file. Only their reader misses that file."""
    path = file.path.with_name(GROUPS)
    opened = StoredTable(path) if path.exists() else None

    def rows() -> Iterator[pl.DataFrame]:
        """Walks both files in step, which gives the kinds and shows that they agree."""
        stored, ahead, held = opened or StoredTable(path), counts(), pl.DataFrame(schema=schema)
        if stored.header.get("corpus_id") != file.header["corpus_id"]:
            raise damaged(path, "it is of another corpus than counts.parquet")
        problem = damaged(path, "its rows do not add up to counts.parquet")
        for frame in stored_rows(stored, held.drop("kind").schema, has_groups=True):
            sums = totals(frame)
            while len(held) < len(sums) and (more := next(ahead, None)) is not None:
                held = pl.concat([held, more])
            types, held = held[: len(sums)], held[len(sums) :]
            if not types.drop("kind").equals(sums):
                raise problem
            yield frame.insert_column(2, types["kind"].gather(frame["text"].rle_id()))
        if len(held) or any(map(len, ahead)):
            raise problem

    return rows
