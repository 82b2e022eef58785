"""Which of the counted words a learner gets, if they are more than it may learn from."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import PROGRAM, Budget
from vocabframe.engine.store import compact
from vocabframe.errors import ConfigError, Flag, words_of
from vocabframe.settings import LEAST_MEMORY, RunConfig
from vocabframe.show.text import byte_size

_size = pl.col("text").str.len_bytes().cast(pl.Int64)
_PART = 2**12  # characters of a long text that are kept or left out together


@dataclass(frozen=True)
class LeftOut:
    types: int
    tokens: int
    bytes: int  # of the distinct texts
    count: int  # of the commonest among them

    @staticmethod
    def together(parts: Iterable["LeftOut | None"]) -> "LeftOut | None":
        if not (rows := [astuple(part) for part in parts if part]):
            return None
        types, tokens, size, count = zip(*rows, strict=True)
        return LeftOut(sum(types), sum(tokens), sum(size), max(count))


@dataclass(frozen=True)
class Sample:
    texts: pl.DataFrame  # text, weight
    step: int  # one occurrence in so many was taken
    size: int
    whole: int  # bytes of all the distinct texts


def check_memory(text: int, run: RunConfig, needed: Callable[[int], int], of: str) -> None:
    """Refuse to learn from so many bytes if the limit cannot hold what is `needed` for them."""
    budget = Budget.of(run)
    try:
        budget.require(needed(text), f"Learning from up to {byte_size(text)} of distinct {of}")
    except ConfigError as error:
        room = max(budget.limit or 0, LEAST_MEMORY) - PROGRAM
        fits = (bisect_left(range(text), room + 1, key=needed) - 1) // 10**6
        way_out = f" Or pass {Flag('learn_from', f'{fits}MB')}, which fits."
        raise ConfigError(f"{words_of(error)}{way_out if fits > 0 else ''}") from None


def text_size(counts: Counts, most: int = 2**63) -> int:
    """Of the distinct texts, or `most` if they have more."""
    size = 0
    for frame in counts.batches():
        if (size := size + frame.select(_size.sum()).item()) >= most:
            return most
    return size


def sampled(counts: Counts, most: int) -> Iterator[pl.DataFrame]:
    """The ranking in slices, as (text, count, weight, kept), with at most `most` bytes kept.

    The commonest are kept. At the count where the room runs out they are thinned evenly, since a
    cut through the ranking there would keep the first letters of the alphabet and no other script.
    """

    def frames() -> Iterator[pl.DataFrame]:
        return (
            f.select("text", "count", weight=counts.internal.ranked_by) for f in counts.batches()
        )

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
        is_kept = (fits & (weight > floor)) | ((wanted > 0) & (wanted.cum_sum() + taken <= room))
        yield frame.with_columns(kept=is_kept)
        more_seen, more_taken = frame.select(a=at_floor.sum(), b=wanted.sum()).row(0)
        seen, taken = seen + more_seen, taken + more_taken


def kept(counts: Counts, most: int) -> pl.DataFrame:
    return pl.concat(frame.filter("kept") for frame in sampled(counts, most))


def evenly(counts: Counts, most: int) -> Sample:
    """Every so-manyth occurrence along the ranking, with the least step that fits `most` bytes.

    A text that is rarer than the step then stands for that many, so the common ones gain nothing.
    """

    def frames() -> Iterator[pl.DataFrame]:
        return (
            frame.select("text", weight=counts.internal.ranked_by) for frame in counts.batches()
        )

    sizes = pl.concat(frame.group_by("weight").agg(size=_size.sum()) for frame in frames())
    tiers = sizes.group_by("weight").sum().rows()
    whole = sum(size for _, size in tiers)
    if whole <= most:
        return Sample(pl.concat(frames()), 1, whole, whole)

    def fits(step: int) -> bool:
        return sum(size * min(times, step) for times, size in tiers) <= most * step

    step = bisect_left(range(2**63 - 1), True, 1, key=fits)
    weight, parts, seen, taken = pl.col("weight"), [], 0, 0
    for frame in map(_in_parts, frames()):
        share = weight.clip(None, step).cast(pl.Int128)
        due = frame.filter((share.cum_sum() + seen) % step < share)
        parts.append(compact(due.filter(_size.cum_sum() <= most - taken)))
        seen += frame.select(share.sum()).item()
        taken += parts[-1].select(_size.sum()).item()
    return Sample(pl.concat(parts).with_columns(weight.clip(step)), step, taken, whole)


def _in_parts(frame: pl.DataFrame) -> pl.DataFrame:
    if (long := frame.filter(_size > _PART)).is_empty():
        return frame
    parts = [[text[at : at + _PART] for at in range(0, len(text), _PART)] for text in long["text"]]
    rows = frame.with_row_index()
    long = rows.filter(_size > _PART).with_columns(text=pl.Series(parts)).explode("text")
    rows = pl.concat([rows.filter(_size <= _PART), long])
    return rows.sort("index", maintain_order=True).drop("index")


def left_out(counts: Counts, most: int) -> LeftOut | None:
    sums = {"types": pl.len(), "tokens": pl.sum("count"), "bytes": _size.sum()}
    parts = [
        frame.filter(~pl.col("kept")).select(**sums, count=pl.max("count"))
        for frame in sampled(counts, most)
    ]
    found = LeftOut(*pl.concat(parts).select(pl.sum(*sums), pl.max("count")).row(0))
    return found if found.types else None
