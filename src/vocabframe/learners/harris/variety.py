"""Letter variety: how freely a word can go on after each of its prefixes.

    words: read reads reader reading real      after "rea": d l        variety 2
                                               after "read": $ s e i   variety 4, a spike

Statistics run over word types, not occurrences, and the end of a word counts as a letter. Given
reversed words, the same steps measure what can come before an ending.

Polars adds floats in no fixed order, so whatever is summed is first rounded to a whole number.
"""

import polars as pl
import pyarrow.compute as pc

TWO_WAY_SPIKE = "two-way spike"
PEAK = 1.0  # standard deviations, both directions summed, that make a peak a cut
_MILLI = 1000

_at, _word = pl.col("at"), pl.col("word")


def splits(words: pl.Series) -> pl.LazyFrame:
    """Each word split after each of its letters: word, at, prefix, next ("" at the end).

    It is lazy because all of it at once would be the learner's peak of memory.
    """
    return (
        words.to_frame("word")
        .lazy()
        .with_columns(at=pl.int_ranges(1, _word.str.len_chars() + 1, dtype=pl.Int32))
        .explode("at")
        .drop_nulls("at")
        .with_columns(prefix=_word.str.slice(0, _at), next=_word.str.slice(_at, 1))
    )


def mirror(words: pl.Series) -> pl.Series:
    """Not by str.reverse, which keeps a letter and its marks together and so moves the cuts."""
    return pl.Series(pc.utf8_reverse(words.to_arrow()))


def successors(known: pl.Series) -> pl.DataFrame:
    """Of the known words' prefixes: prefix, words, variety, entropy (in thousandths of a nat)."""
    words = pl.col("words")
    return (
        splits(known)
        .group_by("prefix", "next")
        .agg(words=pl.len().cast(pl.Int64))
        .with_columns(mass=(words * words.log() * _MILLI).round().cast(pl.Int64))
        .group_by("prefix")
        .agg(words.sum(), pl.col("mass").sum(), variety=pl.len().cast(pl.Int64))
        .with_columns(entropy=(words.log() * _MILLI - pl.col("mass") / words).round())
        .select("prefix", "words", "variety", pl.col("entropy").cast(pl.Int64))
        .collect()
    )


def _surprise(asked: pl.Series, known: pl.Series) -> pl.Series:
    """For each split of the asked words, its entropy's z-score among known prefixes as long.

    Entropy falls with depth in any word, so only a prefix's standing among its peers tells.
    """
    table, words, entropy = successors(known), pl.col("words"), pl.col("entropy")
    mean, square = pl.col("sum") / words, pl.col("squares") / words
    norms = (
        table.group_by(at=pl.col("prefix").str.len_chars().cast(pl.Int32))
        .agg(words.sum(), sum=(words * entropy).sum(), squares=(words * entropy * entropy).sum())
        .select("at", mean=mean, spread=(square - mean * mean).clip(100).sqrt())
    )
    score = (entropy.fill_null(0) - pl.col("mean")) / pl.col("spread")
    return (
        splits(asked)
        .join(table.lazy().filter(entropy != 0), on="prefix", how="left", maintain_order="left")
        .join(norms.lazy(), on="at", how="left", maintain_order="left")
        .select(score.fill_null(0.0))
        .collect()
        .to_series()
    )


def profile(known: pl.Series, asked: pl.Series) -> pl.DataFrame:
    """The textbook rule, for the splits of the asked words: word, at, prefix, variety, spike.

    A spike rises above the variety before it and is no lower than the one after it.
    """
    # Only words with the same first letter share a prefix.
    table = successors(known.filter(known.str.head(1).is_in(asked.str.head(1).implode())))
    rows = splits(asked).join(table.lazy(), "prefix", how="left", maintain_order="left")
    variety, is_inner = pl.col("variety").fill_null(0), (_at > 1) & (pl.col("next") != "")
    spike = is_inner & (variety > variety.shift(1)) & (variety >= variety.shift(-1))
    return rows.select("word", "at", "prefix", variety, spike=spike).collect()


def peaks(known: pl.Series, asked: pl.Series) -> pl.DataFrame:
    """Where the surprise of both directions together peaks: word, at, evidence, strength."""
    # The splits of the mirrored words, read from the last, line up with these but for one row.
    behind = _surprise(mirror(asked).reverse(), mirror(known)).reverse().shift(-1)
    both, height, floor = _surprise(asked, known) + behind, pl.col("strength"), float("-inf")
    rows = splits(asked).select("word", "at", inner=pl.col("next") != "").collect()
    rows = rows.with_columns(strength=pl.when("inner").then(both).otherwise(floor))
    around = (height >= height.shift(step, fill_value=floor) for step in (1, -1))
    found = rows.filter(height > PEAK, *around)
    return found.select("word", "at", evidence=pl.lit(TWO_WAY_SPIKE), strength=height)
