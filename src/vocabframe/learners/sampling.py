"""Which of the counted words a learner gets, if they are more than it may learn from."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine.store import compact

_size, _weight = pl.col("text").str.len_bytes().cast(pl.Int64), pl.col("weight")
_PART = 2**12  # characters of a long text that are kept or left out together


def thinned(
    frames: Iterable[pl.DataFrame], share: pl.Expr, step: int, most: int = 2**62
) -> Iterator[pl.DataFrame]:
    """The frames with a column `kept`, for at most `most` bytes of `text`.

    Of rows with equal shares, an evenly spaced fraction `share / step` is kept: those at which
    the running total of the shares passes a multiple of the step.
    """
    share, passed, taken = share.cast(pl.Int128), 0, 0
    for frame in frames:
        is_due = frame.select((share.cum_sum() + passed) % step < share).to_series()
        yield frame.with_columns(kept=((_size * is_due).cum_sum() + taken <= most) & is_due)
        shares, sizes = frame.select(a=share.sum(), b=(_size * is_due).sum()).row(0)
        passed, taken = passed + shares, taken + sizes


def tiers(frames: Iterable[pl.DataFrame], size: pl.Expr = _size) -> list[tuple[int, int]]:
    """Each `weight`, the highest first, with the size of all the texts that have it."""
    sizes = pl.concat(frame.group_by("weight").agg(size=size.sum()) for frame in frames)
    return sizes.group_by("weight").sum().sort("weight", descending=True).rows()


def weighted(counts: Counts) -> Iterator[pl.DataFrame]:
    """(text, count, weight) by rank. The weight is the count, unless they are a mix."""
    return (f.select("text", "count", weight=counts.internal.ranked_by) for f in counts.batches())


def text_size(counts: Counts, most: int = 2**63) -> int:
    """Of the distinct texts, or `most` if they have more."""
    size = 0
    for frame in counts.batches():
        if (size := size + frame.select(_size.sum()).item()) >= most:
            return most
    return size


def sampled(counts: Counts, most: int) -> Iterator[pl.DataFrame]:
    """`weighted`, with the commonest `most` bytes marked as `kept`.

    At the weight where the room runs out the words are thinned evenly, since a cut through the
    ranking there would keep the first letters of the alphabet and no other script.
    """
    fits, room = _size <= most, most
    if text_size(counts, most + 1) > most:
        for floor, size in tiers(weighted(counts), _size * fits):
            if size > room:
                share = pl.when(_weight > floor).then(size).when(_weight == floor).then(room)
                return thinned(weighted(counts), share.otherwise(0) * fits, size, most)
            room -= size
    return (frame.with_columns(kept=fits) for frame in weighted(counts))


def kept(counts: Counts, most: int) -> pl.DataFrame:
    return pl.concat(frame.filter("kept") for frame in sampled(counts, most))


def rest(counts: Counts, most: int) -> Iterator[pl.DataFrame]:
    return (frame.filter(kept=False) for frame in sampled(counts, most))


def left_out(frames: Iterable[pl.DataFrame]) -> dict[str, dict[str, int]]:
    """What a header says of the `rest`, if there is any. `count` is that of its commonest text."""
    sums = pl.len(), pl.sum("count").alias("tokens"), _size.sum(), pl.max("count")
    if not (rows := [frame.select(sums).row(0) for frame in frames if len(frame)]):
        return {}
    types, tokens, size, count = zip(*rows, strict=True)
    totals = {"types": sum(types), "tokens": sum(tokens), "bytes": sum(size), "count": max(count)}
    return {"left_out": totals}


def evenly(counts: Counts, most: int) -> tuple[pl.DataFrame, dict[str, int]]:
    """Every so-manyth occurrence (text, count, weight), by the least step that fits `most` bytes.

    A text that is rarer than the step then stands for that many, so the common ones gain nothing.
    Beside it come the step (`one_in`), its `bytes` and those of all the texts (`of_bytes`).
    """
    sizes = tiers(weighted(counts))

    def fits(step: int) -> bool:
        return sum(size * min(weight, step) for weight, size in sizes) <= most * step

    step, frames = bisect_left(range(2**63 - 1), True, 1, key=fits), weighted(counts)
    if step > 1:
        parts = (chopped(frame, _PART) for frame in frames)
        marked = thinned(parts, _weight.clip(None, step), step, most)
        frames = (compact(frame.filter("kept")) for frame in marked)
    texts = pl.concat(frames).select("text", "count", _weight.clip(step))
    taken, whole = texts.select(_size.sum()).item(), sum(size for _, size in sizes)
    return texts, {"one_in": step, "bytes": taken, "of_bytes": whole}


def chopped(frame: pl.DataFrame, most: int) -> pl.DataFrame:
    """The rows in order, with one for each part of a `text` of more than `most` characters."""
    if (long := frame.with_row_index().filter(_size > most)).is_empty():
        return frame
    parts = [[text[at : at + most] for at in range(0, len(text), most)] for text in long["text"]]
    long = long.with_columns(text=pl.Series(parts)).explode("text")
    rows = pl.concat([frame.with_row_index().filter(_size <= most), long])
    return rows.sort("index", maintain_order=True).drop("index")
