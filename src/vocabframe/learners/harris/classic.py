"""The textbook method: cut words at spikes in successor variety, keep the commonest pieces."""

import polars as pl

from vocabframe.learners.harris import variety
from vocabframe.learners.harris.sample import LONGEST_WORD, in_parts, words_in
from vocabframe.learners.harris.scoring import NAT

_text, _weight, _end = pl.col("text"), pl.col("weight"), pl.col("end")


def learn(types: pl.DataFrame, size: int, min_count: int) -> pl.DataFrame:
    """A sample of pre-tokens to (text, cost): up to `size` segments, and the ASCII pieces."""
    cuts = variety.profile(words := words_in(types), words).filter("spike")
    pieces = _count_pieces(in_parts(types, LONGEST_WORD), cuts)
    pieces = pieces.filter((pl.col("count") >= min_count) | (_text.str.len_chars() == 1))
    pieces = pieces.sort("weight", "text", descending=[True, False])
    single = _text.str.len_bytes() == 1
    kept = pl.concat([pieces.filter(single), pieces.filter(~single).head(size)])
    # The extra nat makes the fewer pieces win where all are equally likely.
    nats = (_weight.sum() / _weight).log() + 1
    return kept.select("text", cost=(nats * NAT).round().cast(pl.Int32))


def _count_pieces(types: pl.DataFrame, cuts: pl.DataFrame) -> pl.DataFrame:
    """Cut each pre-token where its word is cut (word, at), and sum the pieces."""
    weight = (_weight * pl.col("stands_for")).round().cast(pl.Int128)
    types, columns = types.with_row_index("row").with_columns(weight), ("count", "weight")
    end = (pl.col("at") + _text.str.starts_with(" ")).cast(pl.Int64)
    inner = types.join(cuts, on="word").select("row", "text", *columns, end=end)
    ends = pl.concat([inner, types.select("row", "text", *columns, end="length")])
    start = pl.when(pl.col("row") == pl.col("row").shift()).then(_end.shift()).otherwise(0)
    pieces = ends.sort("row", "end").select(_text.str.slice(start, _end - start), *columns)
    return pieces.group_by("text").sum()
