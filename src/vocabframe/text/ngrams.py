"""Runs of tokens, and how much more often than by chance two tokens stand together."""

from collections.abc import Iterable

import polars as pl

from vocabframe import scan
from vocabframe.errors import ConfigError, Flag
from vocabframe.settings import ScanConfig
from vocabframe.show.text import quote
from vocabframe.vocabulary import IS_BLANK

_text = pl.col("text")


def terms(documents: pl.DataFrame, config: ScanConfig) -> pl.DataFrame:
    """(document, text) to a row for all that a build counts: each token, and each n-gram."""
    return with_runs(scan.scan(documents, config).select("document", "text"), config.ngrams or 1)


def with_runs(tokens: pl.DataFrame, longest: int) -> pl.DataFrame:
    """Kept tokens (document, text, ...) in order, and after them a row for each of their runs."""
    if longest == 1:
        return tokens
    solid, found = tokens.filter(~IS_BLANK), [tokens]
    refuse_spaces(solid["text"])
    for n in range(2, longest + 1):
        text = pl.concat_str((_text.shift(-ahead) for ahead in range(n)), separator=" ")
        within = pl.col("document") == pl.col("document").shift(1 - n)
        kind = {"kind": pl.lit(scan.NGRAM)} if "kind" in solid.columns else {}
        found.append(solid.with_columns(text=text, **kind).filter(within))
    return pl.concat(found)


def refuse_spaces(tokens: pl.Series) -> None:
    """Of tokens that are not blank."""
    if len(spaced := tokens.filter(tokens.str.contains(" ", literal=True))):
        raise ConfigError(
            f"The token {quote(spaced[0])} holds a space, so it could not be told from a run of "
            "tokens. Keep spaces out of the tokens, or leave out ",
            Flag("ngrams"),
            ".",
        )


def tail(text: str, config: ScanConfig, tokens: int) -> tuple[int, list[str]]:
    """Where an end of a text begins that holds so many kept tokens, blanks apart, and these.

    It has fewer if the whole text does. The scanner must stop at blanks.
    """
    size = 256
    while True:
        start = max(0, *(text.rfind(blank, 0, max(len(text) - size, 0)) for blank in " \n"))
        records = scan.scan(pl.DataFrame({"document": [0], "text": [text[start:]]}), config)
        found = records.filter(~IS_BLANK)["text"]
        if len(found) >= tokens or not start:
            return start, found.tail(tokens).to_list()
        size = 8 * (len(text) - start)


def npmi(rows: pl.DataFrame, ranking: Iterable[pl.DataFrame]) -> pl.Series:
    """For each row (text, kind, count) that is a pair, its normalised pointwise mutual information.

    With N kept tokens that are not blank, that is log(N ab / (a b)) / log(N / ab): 0 by chance,
    and 1 for two tokens that are never apart. Six decimals keep it the same on any processor.
    """
    parts = _text.str.split(" ")
    is_pair = (pl.col("kind") == scan.NGRAM) & (parts.list.len() == 2) & (pl.col("count") > 0)
    pair = pl.when(is_pair).then(parts)
    pairs = rows.select("count", a=pair.list.first(), b=pair.list.last())
    wanted, total, found = pl.concat([pairs["a"], pairs["b"]]).drop_nulls().implode(), 0, []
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
    return pairs.select(npmi=score.round(6).replace(-0.0, 0.0)).to_series()
