"""Runs of tokens, and how much more often than by chance two tokens stand together."""

from collections.abc import Iterable

import polars as pl

from vocabframe import scan
from vocabframe.errors import ConfigError, Flag
from vocabframe.settings import ScanConfig
from vocabframe.show.text import quote
from vocabframe.vocabulary import IS_BLANK

APART = 2  # the least distance between tokens that are not adjacent: two line ends
_text = pl.col("text")


def placed(prepared: pl.DataFrame, config: ScanConfig) -> pl.DataFrame:
    """Rows with a `text` to a row for each token, kept or not, in order.

    `gap` counts the characters before it that went into no token, and `width` is what the two add
    to the distance between the kept tokens around them. A last gap has an empty token.
    """
    pattern = scan.pattern(config)
    matches = _text.str.extract_all(pattern)
    if config.pattern is None:
        tokens = scan.tokens(prepared.with_columns(matches, gap=pl.lit("")), config)
    else:
        gaps = _text.str.split(pattern, literal=False)
        tokens = prepared.with_columns(matches.list.concat(pl.lit("")), gap=gaps)
        tokens = tokens.explode("text", "gap")
    gap = pl.col("gap")
    return tokens.with_columns(
        gap=gap.str.len_chars().cast(pl.Int64), width=_width(gap) + width(scan.is_kept(config))
    )


def width(is_kept: pl.Expr) -> pl.Expr:
    """How far the token in `text` sets apart those that a run would take on its two sides."""
    return pl.when(is_kept & ~IS_BLANK).then(0).otherwise(_width(_text))


def _width(text: pl.Expr) -> pl.Expr:
    line_ends = text.str.count_matches("\n", literal=True).cast(pl.Int64)
    return pl.when(text.str.strip_chars() == "").then(line_ends).otherwise(APART)


def stretches(document: str, adjacent: bool | None) -> pl.Expr:
    """A number that tokens share if a run may hold them. `distance` is the sum of widths so far."""
    if not adjacent:
        return pl.col(document)
    is_new = (pl.col(document) != pl.col(document).shift()) | (pl.col("distance").diff() >= APART)
    return is_new.fill_null(True).cum_sum()


def with_runs(tokens: pl.DataFrame, config: ScanConfig) -> pl.DataFrame:
    """Kept tokens (document, text, distance, ...) in order, to a row for each run that counts."""
    if config.ngrams is None:
        return tokens
    solid, found = tokens.filter(~IS_BLANK), [tokens] * (1 in config.lengths)
    refuse_spaces(solid["text"])
    stretch = solid.select(stretches("document", config.adjacent)).to_series()
    for n in (n for n in config.lengths if n > 1):
        text = pl.concat_str((_text.shift(-ahead) for ahead in range(n)), separator=" ")
        kind = {"kind": pl.lit(scan.NGRAM)} if "kind" in solid.columns else {}
        found.append(solid.with_columns(text=text, **kind).filter(stretch == stretch.shift(1 - n)))
    return pl.concat(found)


def refuse_spaces(tokens: pl.Series) -> None:
    """Of tokens that are not blank."""
    if len(spaced := tokens.filter(tokens.str.contains(" ", literal=True))):
        raise ConfigError(
            f"The token {quote(spaced[0])} holds a space, so it could not be told from a run of "
            f"tokens. Keep spaces out of the tokens, or leave out {Flag('ngrams')}."
        )


def tail(text: str, config: ScanConfig, tokens: int) -> tuple[int, list[tuple[str, int]], int]:
    """Where an end of a text begins that holds so many kept tokens, blanks apart.

    Then these tokens, each with its distance from the text's end, and the width of that whole end.
    There are fewer if the whole text has fewer. The scanner must stop at blanks.
    """
    size = 256
    while True:
        start = max(0, *(text.rfind(blank, 0, max(len(text) - size, 0)) for blank in " \n"))
        end = pl.DataFrame({"text": [text[start:]]}).select(scan.prepare(_text, config))
        rows = placed(end, config)
        whole = int(rows["width"].sum())
        found = rows.select("text", whole - pl.col("width").cum_sum())
        found = found.filter(scan.is_kept(config) & ~IS_BLANK)
        if len(found) >= tokens or not start:
            return start, found.tail(tokens).rows(), whole
        size = 8 * (len(text) - start)


def npmi(rows: pl.DataFrame, ranking: Iterable[pl.DataFrame]) -> pl.Series:
    """For each row (text, kind, count) that is a pair, its normalised pointwise mutual information.

    With N kept tokens that are not blank, that is log(N ab / (a b)) / log(N / ab): 0 by chance,
    and 1 for two tokens that are never apart. Six decimals keep it the same on any processor.
    """
    is_pair = (_text.str.count_matches(" ", literal=True) == 1) & (pl.col("kind") == scan.NGRAM)
    at = rows.select(is_pair & (pl.col("count") > 0)).to_series().arg_true()
    parts = _text.str.split_exact(" ", 1).struct.rename_fields(["a", "b"]).struct.unnest()
    pairs = rows[at].select("count", parts)
    wanted, total, found = pl.concat([pairs["a"], pairs["b"]]).unique().implode(), 0, []
    for counts in ranking:
        tokens = counts.filter(pl.col("kind").ne_missing(scan.NGRAM)).filter(~IS_BLANK)
        total += int(tokens["count"].sum())
        found.append(tokens.filter(_text.is_in(wanted)))
    known = pl.concat(found)
    a, b = (
        pl.col(side).replace_strict(known["text"], known["count"], default=None).cast(pl.Float64)
        for side in "ab"
    )
    both, size = pl.col("count").cast(pl.Float64), float(total)
    score = (size * both / (a * b)).log() / (size / both).log()
    scores = pairs.select(score.round(6).replace(-0.0, 0.0)).to_series()
    return pl.Series("npmi", dtype=pl.Float64).clear(len(rows)).scatter(at, scores)
