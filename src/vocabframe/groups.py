"""Counts by group, in long form: (group, text, kind, count) and perhaps `documents`.

The rows stand in the order of their types' ranking, and within a type by group. So the plain
counts are the sums of neighbouring rows, and one sort serves both tables.
"""

from collections.abc import Iterable, Iterator

import polars as pl

from vocabframe.vocabulary import merge_counts

_text = pl.col("text")


def with_totals(rows: pl.DataFrame) -> pl.DataFrame:
    """Ready to be ranked: `count` is now the type's, and `own` the row's. Plain counts pass."""
    if "group" not in rows.columns:
        return rows
    types = merge_counts([rows.select("text", "kind", "count")])
    return rows.drop("kind").rename({"count": "own"}).join(types, on="text")


def without_totals(ranked: pl.DataFrame) -> pl.DataFrame:
    return ranked.select("group", "text", "kind", pl.col("own").alias("count"), "^documents$")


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
