"""Letter variety: how freely a word can go on after each of its prefixes.

    words: read reads reader reading real      after "rea": d l        variety 2
                                               after "read": $ s e i   variety 4, a spike

Statistics run over word types, not occurrences, and the end of a word counts as a letter. Given
reversed words, the same steps measure what can come before an ending.

Polars adds floats in no fixed order, so whatever is summed is first rounded to a whole number.
"""

import polars as pl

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


def successors(known: pl.LazyFrame) -> pl.DataFrame:
    """From the known words' splits: prefix, words, variety, entropy (in thousandths of a nat)."""
    words = pl.col("words")
    return (
        known.group_by("prefix", "next")
        .agg(words=pl.len().cast(pl.Int64))
        .with_columns(mass=(words * words.log() * _MILLI).round().cast(pl.Int64))
        .group_by("prefix")
        .agg(words.sum(), pl.col("mass").sum(), variety=pl.len().cast(pl.Int64))
        .with_columns(entropy=(words.log() * _MILLI - pl.col("mass") / words).round())
        .select("prefix", "words", "variety", pl.col("entropy").cast(pl.Int64))
        .collect()
    )


def surprise(asked: pl.Series, known: pl.Series) -> pl.Series:
    """For each split of the asked words, its entropy's z-score among known prefixes as long.

    Entropy falls with depth in any word, so only a prefix's standing among its peers tells.
    """
    words, entropy = pl.col("words"), pl.col("entropy")
    table = successors(splits(known))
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


def spikes(asked: pl.LazyFrame, table: pl.DataFrame) -> pl.DataFrame:
    """The textbook rule: the asked splits with their `variety`, and whether it is a `spike`.

    A spike rises above the variety before it and is no lower than the one after it.
    """
    variety = pl.col("variety")
    inner = (_at > 1) & (pl.col("next") != "")
    return (
        asked.collect()
        .join(table.select("prefix", "variety"), "prefix", how="left", maintain_order="left")
        .with_columns(variety.fill_null(0))
        .with_columns(spike=inner & (variety > variety.shift(1)) & (variety >= variety.shift(-1)))
    )


def profile(known: pl.Series, asked: pl.Series) -> pl.DataFrame:
    """The asked words among the known ones: word, at, prefix, variety, spike."""
    # Only words with the same first letter share a prefix.
    kin = known.filter(known.str.head(1).is_in(asked.str.head(1).implode()))
    return spikes(splits(asked), successors(splits(kin))).drop("next")


def peaks(asked: pl.Series, ahead: pl.Series, behind: pl.Series) -> pl.DataFrame:
    """Where the surprise of both directions together peaks: word, at, height.

    `ahead` belongs to the splits of `asked`, and `behind` to those of the same words mirrored
    and in the opposite order, so that reversing it lines the two up but for one row.
    """
    height, floor = pl.col("height"), float("-inf")
    both = ahead + behind.reverse().shift(-1)
    return (
        splits(asked)
        .select("word", "at", inner=pl.col("next") != "")
        .collect()
        .with_columns(height=pl.when("inner").then(both).otherwise(floor))
        .filter(
            height > PEAK,
            height >= height.shift(1, fill_value=floor),
            height >= height.shift(-1, fill_value=floor),
        )
        .select("word", "at", "height")
    )
