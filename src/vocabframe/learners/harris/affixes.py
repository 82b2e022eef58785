"""Ending variety: Harris's idea with whole endings in place of letters.

An ending is reliable if taking it off tends to leave a stem, and a stem has support if it is a
word or takes other reliable endings. Given reversed words, the same steps find beginnings.
"""

from dataclasses import dataclass

import polars as pl

from vocabframe.learners.harris import variety

SHORTEST_STEM = 3
TRUSTED_STEM = 4  # shorter stems are words by chance too often to teach anything
SHORT_STEM_DISCOUNT = 0.6
SMOOTHING = 20  # imagined failures, so that a rare ending cannot look reliable
RELIABLE = 0.2
_MICRO = 1_000_000  # sums are taken in whole millionths, which add up in any order

_at, _word, _reliability = pl.col("at"), pl.col("word"), pl.col("reliability")


@dataclass(frozen=True)
class Endings:
    """What a list of words says about endings."""

    words: pl.Series
    reliable: pl.DataFrame  # ending, reliability
    branches: pl.DataFrame  # prefix, next, weight: -log(1 - reliability) of its best ending


def learn_endings(words: pl.Series, *, refine: bool) -> Endings:
    """Learn from the words. `refine` lets bound stems (believ-) vote too."""
    seen = _splits(words).group_by("ending").len().filter(pl.col("len") >= RELIABLE * SMOOTHING)
    rows = _with_stems(_splits(words).join(seen, on="ending", how="semi"), words)
    rows = rows.drop("word").collect().lazy()
    endings = _estimate(words, rows.with_columns(support=pl.col("is_word").cast(pl.Float64)))
    if refine:
        endings = _estimate(words, _with_support(rows, endings))
    return endings


def ending_cuts(asked: pl.Series, endings: Endings) -> pl.DataFrame:
    """Where a reliable ending follows a supported stem in the asked words: word, at, strength."""
    rows = _with_stems(_splits(asked).join(endings.reliable.lazy(), on="ending"), endings.words)
    discount = pl.when(_at < TRUSTED_STEM).then(SHORT_STEM_DISCOUNT).otherwise(1.0)
    return (
        _with_support(rows, endings)
        .select("word", "at", strength=_reliability * pl.col("support") * discount)
        .filter(pl.col("strength") >= RELIABLE)
        .collect()
    )


def _splits(words: pl.Series) -> pl.LazyFrame:
    inner = variety.splits(words).filter(_at >= SHORTEST_STEM, pl.col("next") != "")
    return inner.with_columns(ending=_word.str.slice(_at))


def _with_stems(splits: pl.LazyFrame, words: pl.Series) -> pl.LazyFrame:
    return splits.with_columns(is_word=pl.col("prefix").is_in(words.implode()))


def _estimate(words: pl.Series, rows: pl.LazyFrame) -> Endings:
    """An ending's reliability is the smoothed mean support of the stems that it follows."""
    reliable = (
        rows.filter(_at >= TRUSTED_STEM)
        .group_by("ending")
        .agg(reliability=_whole(pl.col("support")).sum() / _MICRO / (pl.len() + SMOOTHING))
        .filter(_reliability >= RELIABLE)
        .collect()
    )
    branches = (
        rows.join(reliable.lazy(), on="ending")
        .group_by("prefix", "next")
        .agg(_reliability.max())
        .select("prefix", "next", weight=_whole(-(1 - _reliability).log()))
        .collect()
    )
    return Endings(words, reliable, branches)


def _with_support(rows: pl.LazyFrame, endings: Endings) -> pl.LazyFrame:
    """Add `support`: 1 for a word, else the noisy-OR of its endings that start on other letters.

    That is 1 - prod(1 - reliability), the chance that one is real, found as a sum of logarithms.
    """
    stems = endings.branches.lazy().group_by("prefix").agg(total=pl.col("weight").sum())
    others = pl.col("total").fill_null(0) - pl.col("weight").fill_null(0)
    chance = _whole(1 - (-others / _MICRO).exp()) / _MICRO
    return (
        rows.join(stems, on="prefix", how="left")
        .join(endings.branches.lazy(), on=["prefix", "next"], how="left")
        .with_columns(support=pl.when("is_word").then(1.0).otherwise(chance))
        .drop("total", "weight")
    )


def _whole(share: pl.Expr) -> pl.Expr:
    return (share * _MICRO).round().cast(pl.Int64)
