"""Exact shares, G², and what is worked out from counts that are read in slices."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import Budget
from vocabframe.engine.store import CountStore
from vocabframe.settings import RunConfig
from vocabframe.vocabulary import NON_BLANK


def running(ranking: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Ranked (text, count) with `rank` from 1, and the `tokens` and `non_blank` ones up to it."""
    rank = tokens = non_blank = 0
    for frame in filter(len, ranking):
        frame = frame.select(
            "text",
            "count",
            rank=pl.int_range(1, pl.len() + 1) + rank,
            tokens=pl.col("count").cum_sum() + pl.lit(tokens, pl.UInt64),
            non_blank=NON_BLANK.cum_sum() + pl.lit(non_blank, pl.UInt64),
        )
        rank, tokens, non_blank = frame.select("rank", "tokens", "non_blank").row(-1)
        yield frame


def side_by_side(before: Counts, now: Counts, run: RunConfig) -> Iterator[pl.DataFrame]:
    """(text, was, now) for every type of either, in parts that fit in memory."""
    store, zero = CountStore(Budget.of(run)), pl.lit(0, pl.UInt64)
    for frame in before.batches():
        store.add(frame.select("text", was="count", now=zero))
    for frame in now.batches():
        store.add(frame.select("text", was=zero, now="count"))
    return store.parts()


def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """`part / whole`, or null where the whole is 0.

    Polars multiplies by a constant's reciprocal, which makes 3 / 5 more than a limit of 0.6.
    """

    def divide(pairs: pl.Series) -> pl.Series:
        parts, wholes = pairs.struct.unnest().cast(pl.Float64).to_numpy().T
        return pl.Series(parts / np.where(wholes > 0, wholes, np.nan), nan_to_null=True)

    return pl.struct(part=part, whole=whole).map_batches(divide, pl.Float64)


def scored(rows: pl.DataFrame, size: ArrayLike, other_size: ArrayLike) -> pl.DataFrame:
    """Adds `g2`, `log_ratio` and `is_more` to (count, other_count) among so many tokens.

    G² is twice the sum of O ln(O / E) over a type's table: it or another, here or there. This is
    in NumPy, since Polars' last digit depends on a row's chunk, and equal counts must tie.
    """
    a, b = (rows[name].to_numpy().astype(float) for name in ("count", "other_count"))
    here, there = np.asarray(size, float), np.asarray(other_size, float)
    # Each cell is this far from what is expected. Through log1p, the large ones lose no digits.
    excess = (a * there - b * here) / (here + there)
    cells = [(a, excess), (b, -excess), (here - a, -excess), (there - b, excess)]
    with np.errstate(all="ignore"):  # of the empty cells
        g2 = 2 * sum(np.where(o > 0, o * np.log1p(by / (o - by)), 0) for o, by in cells)
    shares = (a.clip(0.5) / here) / (b.clip(0.5) / there)  # half an occurrence stands for none
    return rows.with_columns(g2=np.maximum(g2, 0), log_ratio=np.log2(shares), is_more=excess > 0)
