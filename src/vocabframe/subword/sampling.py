"""Which of the counted words a learner gets, if they are more than it may learn from."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import PROGRAM, Budget
from vocabframe.errors import ConfigError, Flag
from vocabframe.settings import LEAST_MEMORY, RunConfig
from vocabframe.show.text import byte_size

_size = pl.col("text").str.len_bytes().cast(pl.Int64)


@dataclass(frozen=True)
class LeftOut:
    types: int
    tokens: int
    bytes: int  # of the distinct texts
    count: int  # of the commonest among them


def check_memory(text: int, run: RunConfig, needed: Callable[[int], int], of: str) -> None:
    """Refuse to learn from so many bytes if the limit cannot hold what is `needed` for them."""
    budget = Budget.of(run)
    try:
        budget.require(needed(text), f"Learning from up to {byte_size(text)} of distinct {of}")
    except ConfigError as error:
        room = max(budget.limit or 0, LEAST_MEMORY) - PROGRAM
        fits = (bisect_left(range(text), room + 1, key=needed) - 1) // 10**6
        way_out = " Or pass ", Flag("learn_from", f"{fits}MB"), ", which fits."
        raise ConfigError(error, way_out if fits > 0 else "") from None


def text_size(counts: Counts) -> int:
    return sum(frame.select(_size.sum()).item() for frame in counts.batches())


def sampled(counts: Counts, most: int) -> Iterator[pl.DataFrame]:
    """The ranking in slices, as (text, count, weight, kept), with at most `most` bytes kept.

    The commonest are kept. At the count where the room runs out they are thinned evenly, since a
    cut through the ranking there would keep the first letters of the alphabet and no other script.
    """

    def frames() -> Iterator[pl.DataFrame]:
        return (f.select("text", "count", weight=counts.inside.ranked_by) for f in counts.batches())

    weight, fits = pl.col("weight"), _size <= most
    tiers = (
        pl.concat(frame.group_by("weight").agg(size=_size.filter(fits).sum()) for frame in frames())
        .group_by("weight")
        .agg(pl.sum("size"))
        .sort("weight", descending=True)
        .with_columns(room=most - pl.col("size").cum_sum() + pl.col("size"))
        .filter(pl.col("size") > pl.col("room"))
    )
    if tiers.is_empty():
        yield from (frame.with_columns(kept=fits) for frame in frames())
        return
    floor, size, room = tiers.row(0)
    seen = taken = 0
    for frame in frames():
        at_floor = fits & (weight == floor)
        # The share room / size of a running number passes a whole number that often.
        due = (at_floor.cum_sum().cast(pl.Int128) + seen) * room % size < room
        wanted = _size * (at_floor & due)
        kept = (fits & (weight > floor)) | ((wanted > 0) & (wanted.cum_sum() + taken <= room))
        yield frame.with_columns(kept=kept)
        more_seen, more_taken = frame.select(a=at_floor.sum(), b=wanted.sum()).row(0)
        seen, taken = seen + more_seen, taken + more_taken


def left_out(counts: Counts, most: int) -> LeftOut | None:
    sums = {"types": pl.len(), "tokens": pl.sum("count"), "bytes": _size.sum()}
    parts = [
        frame.filter(~pl.col("kept")).select(**sums, count=pl.max("count"))
        for frame in sampled(counts, most)
    ]
    found = LeftOut(*pl.concat(parts).select(pl.sum(*sums), pl.max("count")).row(0))
    return found if found.types else None
