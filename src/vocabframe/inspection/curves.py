"""Points on the curves of a ranking, read in slices so that no curve needs it all in memory."""

from collections.abc import Iterable, Iterator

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
