"""The part of the pre-token counts that the search looks at."""

from collections.abc import Callable, Iterable

import polars as pl

from vocabframe.methods.harris.evidence import word_of

BUDGET = 4_000_000  # characters in all, which bounds time and memory for any corpus
LONGEST = 24  # characters; the search takes a longer pre-token in parts
_HEAD = 100 * LONGEST  # and no more than this of it

_text, _count = pl.col("text"), pl.col("count")
_length = _text.str.len_chars().cast(pl.Int64)


def sample(ranking: Callable[[], Iterable[pl.DataFrame]], budget: int = BUDGET) -> pl.DataFrame:
    """Ranked (text, count), in slices, to (text, count, stands_for, length, word), by length.

    Within the budget every type is there and stands for itself. Beyond it, rare types are
    thinned evenly, and each one kept stands for those passed over.
    """

    def slices() -> Iterable[pl.DataFrame]:
        return (part.select(_text.str.head(_HEAD), _count.cast(pl.Int64)) for part in ranking())

    sizes = pl.concat(part.group_by("count").agg(size=_length.sum()) for part in slices())
    floor = _floor(sizes, budget)
    share, kept, before = _count.clip(upper_bound=floor), [], 0
    for part in slices():
        # A running total passes a multiple of the floor once for every `floor` occurrences.
        kept.append(part.filter((share.cum_sum() + before) % floor < share))
        before += part.select(share.sum()).item()
    return (
        pl.concat(kept)
        .with_columns(
            stands_for=floor / share, word=pl.when(_length <= LONGEST).then(word_of(_text))
        )
        .pipe(_in_parts)
        .with_columns(length=_length)
        .sort("length", "text", maintain_order=True)
    )


def words_in(types: pl.DataFrame) -> pl.Series:
    """The distinct lower-cased words of a sample, sorted."""
    return types["word"].drop_nulls().unique().sort()


def _floor(sizes: pl.DataFrame, budget: int) -> int:
    """The count below which types must be thinned, from the characters (size) at each count."""
    floor = 1
    while (sizes["size"] * sizes["count"].clip(upper_bound=floor)).sum() > budget * floor:
        floor += floor // 4 + 1
    return floor


def _in_parts(types: pl.DataFrame) -> pl.DataFrame:
    parts = _text.str.extract_all(f"(?s).{{1,{LONGEST}}}")
    long = types.filter(_length > LONGEST).with_columns(parts).explode("text")
    return pl.concat([types.filter(_length <= LONGEST), long])
