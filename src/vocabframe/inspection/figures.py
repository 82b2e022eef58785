"""Exact shares, and points on the curves of a ranking that is read in slices."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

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


def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """`part / whole`, or null where the whole is 0.

    Polars multiplies by a constant's reciprocal, which makes 3 / 5 more than a limit of 0.6.
    """

    def divide(pairs: pl.Series) -> pl.Series:
        parts, wholes = pairs.struct.unnest().cast(pl.Float64).to_numpy().T
        return pl.Series(parts / np.where(wholes > 0, wholes, np.nan), nan_to_null=True)

    return pl.struct(part=part, whole=whole).map_batches(divide, pl.Float64)
