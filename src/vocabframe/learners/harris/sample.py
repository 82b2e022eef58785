"""The part of the pre-token counts that the search looks at."""

from collections.abc import Callable, Iterable

import polars as pl

from vocabframe.learners.sampling import chopped, thinned, tiers

Ranking = Callable[[], Iterable[pl.DataFrame]]  # gives slices of (text, count, weight), each time

# `explain` finds a stored vocabulary's words again from these three, so they must not change.
BUDGET = 4_000_000  # characters in all, which bounds time and memory for any corpus
LONGEST_WORD = 24  # characters, with its space
_HEAD = 2400  # characters of a pre-token; the rest is its tail

_text, _weight = pl.col("text"), pl.col("weight")
_length = _text.str.len_chars().cast(pl.Int64)


def sample(ranking: Ranking, budget: int = BUDGET) -> pl.DataFrame:
    """The heads of the pre-tokens: text, count, weight, stands_for, word.

    Within the budget every type is there and stands for itself. Beyond it, rare types are
    thinned evenly, and each one kept stands for those passed over.
    """
    heads = _thin(lambda: (part.with_columns(_text.str.head(_HEAD)) for part in ranking()), budget)
    return heads.with_columns(word=pl.when(_length <= LONGEST_WORD).then(word_of(_text)))


def with_tails(ranking: Ranking, budget: int = BUDGET) -> pl.DataFrame:
    """`sample`, and a smaller sample of what it cuts off, as from DNA on one line."""

    def tails() -> Iterable[pl.DataFrame]:
        for part in ranking():
            yield chopped(part.filter(_length > _HEAD).with_columns(_text.str.slice(_HEAD)), 240)

    return pl.concat([sample(ranking, budget), _thin(tails, budget // 4)], how="diagonal")


def in_parts(types: pl.DataFrame, longest: int) -> pl.DataFrame:
    """A sample with its longer texts cut into parts, and sorted by the new column `length`."""
    parts = [types.filter(_length <= longest), chopped(types.filter(_length > longest), longest)]
    return pl.concat(parts).with_columns(length=_length).sort("length", "text", maintain_order=True)


def word_of(text: pl.Expr) -> pl.Expr:
    """The lower-cased word in a pre-token (" The" gives "the"), or null if it holds none."""
    letters = text.str.strip_prefix(" ")
    word = letters.str.to_lowercase()
    # "İ" grows when lower-cased, which would put every later cut in the wrong place.
    same_length = word.str.len_chars() == letters.str.len_chars()
    return pl.when(same_length & letters.str.contains(r"^[\p{L}\p{M}]+$")).then(word)


def words_in(types: pl.DataFrame) -> pl.Series:
    """The distinct lower-cased words of a sample, sorted."""
    return types["word"].drop_nulls().unique().sort()


def _thin(ranking: Ranking, budget: int) -> pl.DataFrame:
    """Types with a weight below the floor are thinned."""
    sizes, floor = tiers(ranking(), _length), 1
    while sum(size * min(weight, floor) for weight, size in sizes) > budget * floor:
        floor += floor // 4 + 1
    share = _weight.cast(pl.Int128).clip(upper_bound=floor)
    kept = pl.concat(part.filter("kept") for part in thinned(ranking(), share, floor))
    numbers = pl.col("count", "weight").cast(pl.Float64)
    return kept.select(_text, numbers, stands_for=float(floor) / share.cast(pl.Float64))
