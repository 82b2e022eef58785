"""Ending variety: Harris's idea with whole endings in place of letters.

An ending is reliable if taking it off tends to leave a stem, and a stem has support if it is a
word or takes other reliable endings. Given reversed words, the same steps find beginnings.
"""

import polars as pl

from vocabframe.learners.harris.variety import mirror, splits

SHORTEST_STEM = 3
TRUSTED_STEM = 4  # shorter stems are words by chance too often to teach anything
SHORT_STEM_DISCOUNT = 0.6
SMOOTHING = 20  # imagined failures, so that a rare ending cannot look reliable
RELIABLE = 0.2
_MICRO = 1_000_000  # sums are taken in whole millionths, which add up in any order

_at, _word, _reliability = pl.col("at"), pl.col("word"), pl.col("reliability")


def cuts(known: pl.Series, asked: pl.Series) -> pl.DataFrame:
    """Where affixes come off the asked words: word, at, evidence (the side), strength."""
    return _peel(asked, Endings(known, refine=True), Endings(mirror(known), refine=False))


class Endings:
    """What a list of words says about endings. `refine` lets bound stems (believ-) vote too."""

    def __init__(self, words: pl.Series, *, refine: bool) -> None:
        self._is_word = pl.col("prefix").is_in(words.implode()).alias("is_word")
        seen = _splits(words).group_by("ending").len().filter(pl.col("len") >= RELIABLE * SMOOTHING)
        rows = _splits(words).join(seen, on="ending", how="semi").with_columns(self._is_word)
        rows = rows.drop("word").collect().lazy()
        self._estimate(rows.with_columns(support=pl.col("is_word").cast(pl.Float64)))
        if refine:
            self._estimate(self._with_support(rows))

    def cuts(self, asked: pl.Series, name: str) -> pl.DataFrame:
        """Where a reliable ending follows a supported stem. `name` is the evidence."""
        rows = _splits(asked).join(self.reliable.lazy(), on="ending").with_columns(self._is_word)
        discount = pl.when(_at < TRUSTED_STEM).then(SHORT_STEM_DISCOUNT).otherwise(1.0)
        strength = _reliability * pl.col("support") * discount
        rows = self._with_support(rows).select(_word, _at, evidence=pl.lit(name), strength=strength)
        return rows.filter(pl.col("strength") >= RELIABLE).collect()

    def _estimate(self, rows: pl.LazyFrame) -> None:
        """An ending's reliability is the smoothed mean support of the stems that it follows."""
        mean = _whole(pl.col("support")).sum() / _MICRO / (pl.len() + SMOOTHING)
        endings = rows.filter(_at >= TRUSTED_STEM).group_by("ending").agg(reliability=mean)
        self.reliable = endings.filter(_reliability >= RELIABLE).collect()
        # A stem's endings that start on one letter count as one, the best of them.
        branches = rows.join(self.reliable.lazy(), on="ending").group_by("prefix", "next")
        self._branches = branches.agg(weight=_whole(-(1 - _reliability.max()).log())).collect()

    def _with_support(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Add `support`: 1 for a word, else the noisy-OR of its endings on other letters.

        That is 1 - prod(1 - reliability), the chance that one is real, as a sum of logarithms.
        """
        stems = self._branches.lazy().group_by("prefix").agg(total=pl.col("weight").sum())
        others = pl.col("total").fill_null(0) - pl.col("weight").fill_null(0)
        chance = _whole(1 - (-others / _MICRO).exp()) / _MICRO
        return (
            rows.join(stems, on="prefix", how="left")
            .join(self._branches.lazy(), on=["prefix", "next"], how="left")
            .with_columns(support=pl.when("is_word").then(1.0).otherwise(chance))
        )


def _peel(words: pl.Series, ahead: Endings, behind: Endings) -> pl.DataFrame:
    """Take each word's strongest affix off, then do the same to what is left."""
    endings, mirrored = ahead.cuts(words, "ending"), behind.cuts(mirror(words), "beginning")
    from_start = _word.str.len_chars().cast(pl.Int32) - _at
    beginnings = mirrored.with_columns(word=mirror(mirrored["word"]), at=from_start)
    ranked = pl.concat([endings, beginnings]).sort("strength", "at", "evidence")
    if (best := ranked.unique("word", keep="last")).is_empty():
        return best

    is_ending = pl.col("evidence") == "ending"
    rest = pl.when(is_ending).then(_word.str.slice(0, _at)).otherwise(_word.str.slice(_at))
    rests = best.select("word", rest=rest, offset=pl.when(is_ending).then(0).otherwise(_at))
    inner = _peel(rests["rest"].unique(), ahead, behind).rename({"word": "rest"})
    inner = rests.join(inner, on="rest").with_columns(at=_at + pl.col("offset"))
    # A beginning seen in the whole word stays, though the word without its ending may not show it.
    kept = beginnings.join(best.filter(is_ending).select("word", end="at"), on="word")
    kept = kept.filter(_at <= pl.col("end") - SHORTEST_STEM)
    return pl.concat([best, inner.select(best.columns), kept.drop("end")])


def _splits(words: pl.Series) -> pl.LazyFrame:
    inner = splits(words).filter(_at >= SHORTEST_STEM, pl.col("next") != "")
    return inner.with_columns(ending=_word.str.slice(_at))


def _whole(share: pl.Expr) -> pl.Expr:
    return (share * _MICRO).round().cast(pl.Int64)
