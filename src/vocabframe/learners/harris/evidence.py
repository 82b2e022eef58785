"""The cuts that a corpus's words argue for, in those words or in any others."""

import polars as pl
import pyarrow.compute as pc

from vocabframe.learners.harris import affixes, variety

TWO_WAY_SPIKE = "two-way spike"

_at, _word, _kind = pl.col("at"), pl.col("word"), pl.col("evidence")


def word_of(text: pl.Expr) -> pl.Expr:
    """The lower-cased word in a pre-token (" The" gives "the"), or null if it holds none."""
    letters = text.str.strip_prefix(" ")
    word = letters.str.to_lowercase()
    # "İ" grows when lower-cased, which would put every later cut in the wrong place.
    same_length = word.str.len_chars() == letters.str.len_chars()
    return pl.when(same_length & letters.str.contains(r"^[\p{L}\p{M}]+$")).then(word)


def find_cuts(known: pl.Series, asked: pl.Series) -> pl.DataFrame:
    """The cuts in the distinct words `asked`, by the statistics of the words `known`.

    Columns: word, at (letters before the cut), evidence ("ending", "beginning" or
    "two-way spike") and strength. A cut with several kinds of evidence has a row for each.
    """
    mirrored = _mirror(known)
    peaks = variety.peaks(
        asked, variety.surprise(asked, known), variety.surprise(_mirror(asked), mirrored)
    ).select("word", "at", evidence=pl.lit(TWO_WAY_SPIKE), strength="height")
    ahead = affixes.learn_endings(known, refine=True)
    behind = affixes.learn_endings(mirrored, refine=False)
    return pl.concat([_peel(asked, ahead, behind), peaks])


def _mirror(words: pl.Series) -> pl.Series:
    """Each word spelled backwards, and the last word first."""
    # Not str.reverse, which keeps a letter and its marks together and so moves the cuts.
    return pl.Series(pc.utf8_reverse(words.to_arrow())).reverse()


def _peel(words: pl.Series, ahead: affixes.Endings, behind: affixes.Endings) -> pl.DataFrame:
    """Take each word's strongest affix off, then do the same to what is left."""
    mirrored = _mirror(words)
    endings = affixes.ending_cuts(words, ahead)
    beginnings = affixes.ending_cuts(mirrored, behind).with_columns(
        word=_word.replace_strict(mirrored, words.reverse(), return_dtype=pl.String),
        at=_word.str.len_chars().cast(pl.Int32) - _at,
    )
    columns = "word", "at", "evidence", "strength"
    endings = endings.with_columns(evidence=pl.lit("ending")).select(columns)
    beginnings = beginnings.with_columns(evidence=pl.lit("beginning")).select(columns)
    best = (
        pl.concat([endings, beginnings])
        .sort("strength", "at", "evidence")
        .unique("word", keep="last")
    )
    if best.is_empty():
        return best

    is_ending = _kind == "ending"
    rests = best.select(
        "word",
        rest=pl.when(is_ending).then(_word.str.slice(0, _at)).otherwise(_word.str.slice(_at)),
        offset=pl.when(is_ending).then(0).otherwise(_at),
    )
    inner = _peel(rests["rest"].unique(), ahead, behind).rename({"word": "rest"})
    inner = rests.join(inner, on="rest").with_columns(at=_at + pl.col("offset"))
    # A beginning seen in the whole word stays, though the word without its ending may not show it.
    kept = beginnings.join(best.filter(is_ending).select("word", end="at"), on="word").filter(
        _at <= pl.col("end") - affixes.SHORTEST_STEM
    )
    return pl.concat([best, inner.select(columns), kept.select(columns)])
