"""Ending variety: Harris's idea with whole endings in place of letters.

An ending is reliable if taking it off tends to leave a stem, and a stem has support if it is a
word or takes other reliable endings. Given reversed words, the same steps find beginnings.
"""

from dataclasses import dataclass

import polars as pl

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
    branches: pl.DataFrame  # prefix, next, doubt: -log(1 - reliability) of its best ending


def learn_endings(words: pl.Series, known: pl.DataFrame, *, refine: bool) -> Endings:
    """Learn from the words and their splits. `refine` lets bound stems (believ-) vote too."""
    rows = _with_endings(known).with_columns(is_word=pl.col("prefix").is_in(words.implode()))
    rows = rows.filter(pl.len().over("ending") >= RELIABLE * SMOOTHING)
    endings = _estimate(words, rows.with_columns(support=pl.col("is_word").cast(pl.Float64)))
    if refine:
        endings = _estimate(words, _with_support(rows, endings))
    return endings


def ending_cuts(asked: pl.DataFrame, endings: Endings) -> pl.DataFrame:
    """The asked splits at which a reliable ending follows a supported stem: word, at, strength."""
    rows = _with_endings(asked).join(endings.reliable, on="ending")
    rows = rows.with_columns(is_word=pl.col("prefix").is_in(endings.words.implode()))
    discount = pl.when(_at < TRUSTED_STEM).then(SHORT_STEM_DISCOUNT).otherwise(1.0)
    return (
        _with_support(rows, endings)
        .select("word", "at", strength=_reliability * pl.col("support") * discount)
        .filter(pl.col("strength") >= RELIABLE)
    )


def _with_endings(splits: pl.DataFrame) -> pl.DataFrame:
    inner = splits.filter(_at >= SHORTEST_STEM, pl.col("next") != "")
    return inner.with_columns(ending=_word.str.slice(_at))


def _estimate(words: pl.Series, rows: pl.DataFrame) -> Endings:
    """An ending's reliability is the smoothed mean support of the stems that it follows."""
    reliable = (
        rows.filter(_at >= TRUSTED_STEM)
        .group_by("ending")
        .agg(reliability=_whole(pl.col("support")).sum() / _MICRO / (pl.len() + SMOOTHING))
        .filter(_reliability >= RELIABLE)
    )
    branches = (
        rows.join(reliable, on="ending")
        .group_by("prefix", "next")
        .agg(_reliability.max())
        .select("prefix", "next", doubt=_whole(-(1 - _reliability).log()))
    )
    return Endings(words, reliable, branches)


def _with_support(rows: pl.DataFrame, endings: Endings) -> pl.DataFrame:
    """Add `support`: 1 for a word, else the chance that an ending on another letter is real."""
    stems = endings.branches.group_by("prefix").agg(total=pl.col("doubt").sum())
    others = pl.col("total").fill_null(0) - pl.col("doubt").fill_null(0)
    chance = _whole(1 - (-others / _MICRO).exp()) / _MICRO
    return (
        rows.join(stems, on="prefix", how="left")
        .join(endings.branches, on=["prefix", "next"], how="left")
        .with_columns(support=pl.when("is_word").then(1.0).otherwise(chance))
        .drop("total", "doubt")
    )


def _whole(share: pl.Expr) -> pl.Expr:
    return (share * _MICRO).round().cast(pl.Int64)
