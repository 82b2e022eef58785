"""Text to token records: preparing a document, the scanners' patterns, and a token's kind."""

import re
from collections.abc import Sequence
from typing import Any, cast

import polars as pl

from vocabframe.errors import ConfigError
from vocabframe.settings import ScanConfig
from vocabframe.text import icu
from vocabframe.text.stems import stems

LETTER = r"[\p{L}&&[^\p{Han}]]"
_BEGINS_A_WORD = r"^\s*[\p{L}\p{Han}]"
_JOINER = r"['’\x{200C}\x{200D}]"  # as in don't, and in Persian and Indic words
_PICTOGRAPH = r"\p{Extended_Pictographic}[\p{M}\x{1F3FB}-\x{1F3FF}]*"

# The first rule that fits makes the token. The spelling is one that Polars' engine and
# Oniguruma read alike, since the Hugging Face export carries it over.
_DEFAULT_RULES = (
    r"\s",  # each blank alone, so that runs of blanks make no new types
    r"\p{Han}\p{M}*",  # Han has no spaces, and one character is a usable unit
    rf"{LETTER}(?:\p{{M}}|{_JOINER}?{LETTER})*",
    r"\p{N}+",
    r"[\x{1F1E6}-\x{1F1FF}]{2}",  # a flag
    rf"{_PICTOGRAPH}(?:\x{{200D}}{_PICTOGRAPH})*",  # an emoji sequence
    r"\S\p{M}*",
)
_PATTERNS = {
    "default": "|".join(_DEFAULT_RULES),
    "whitespace": r"\s|\S+",
    "chars": r"\s|\S",
    "unicode": r"\s|\S+",  # which ICU cuts further
}
NGRAM = "ngram"  # the kind of a run of tokens

# Normalising is slow, and leaves a text of these alone: Latin, Cyrillic, kana, common Han,
# and the punctuation that goes with them.
_ASCII_BUT_CR = r"\x00-\x0C\x0E-\x7F"
_INERT_IN_NFC = (
    "\x80-\u02ff\u0400-\u0482\u3041-\u3096\u30a0-\u30ff\u4e00-\u9fff"
    "\u2010-\u2027\u2500-\u259f\u3001-\u3005\u3008-\u3011\uff01-\uff5e"
)
INERT = f"[{_ASCII_BUT_CR}{_INERT_IN_NFC}]"

RECORD_SCHEMA = pl.Schema(
    {"document": pl.UInt64, "position": pl.UInt64, "text": pl.String, "kind": pl.String}
)


def scan(documents: pl.DataFrame, config: ScanConfig) -> pl.DataFrame:
    """(document, text) to token records (document, position, text, kind).

    Rows with the same document are its parts, in order. A position is the token's index in its
    document before any is dropped.
    """
    found = prepare(pl.col("text"), config).str.extract_all(pattern(config))
    records = (
        tokens(documents.select("document", found), config)
        .select(
            pl.col("document").cast(pl.UInt64),
            position=pl.int_range(pl.len(), dtype=pl.UInt64).over("document"),
            text="text",
            kind=_token_kind(config, pl.col("text")),
        )
        .filter(~pl.col("kind").is_in(config.drop_kind), ~is_stop_word(config.stop_words))
    )
    return records.with_columns(stemmed(records["text"], config))


def stemmed(words: pl.Series, config: ScanConfig) -> pl.Series:
    """Each distinct one is stemmed once. Without `stem`, they stay."""
    if config.stem is None:
        return words
    distinct = words.unique()
    return words.replace(distinct, pl.Series(stems(distinct.to_list(), config), dtype=pl.String))


def tokens(matches: pl.DataFrame, config: ScanConfig) -> pl.DataFrame:
    """Rows whose `text` lists the matches of `pattern`, to a row for each token, in order."""
    found = matches.explode("text").filter(pl.col("text") != "")
    return icu.words(found) if config.scanner == "unicode" else found


def is_stop_word(words: Sequence[str] | None) -> pl.Expr:
    return pl.col("text").is_in(list(words)) if words else pl.lit(False)


def is_kept(config: ScanConfig) -> pl.Expr:
    """Whether the token in `text` is counted: it is not empty, a stop word or of a dropped kind."""
    text = pl.col("text")
    kept = (text != "") & ~is_stop_word(config.stop_words)
    return kept & ~_token_kind(config, text).is_in(config.drop_kind) if config.drop_kind else kept


def prepare(text: pl.Expr, config: ScanConfig) -> pl.Expr:
    """Line ends to LF, then the normal form, then lower case if asked."""
    inert = INERT if config.normalize == "nfc" else _ASCII_BUT_CR
    changed = pl.when(text.str.contains(f"[^{inert}]")).then(text).str.replace_all(r"\r\n?", "\n")
    if config.normalize != "none":
        changed = changed.str.normalize(cast(Any, config.normalize.upper()))
    text = changed.fill_null(text)
    return text.str.to_lowercase() if config.lowercase else text


def pattern(config: ScanConfig) -> str:
    """The regex whose matches in a prepared text are its tokens, unless they are empty."""
    if config.scanner == "unicode":
        icu.check_icu(config.icu)
    if config.pattern is None:
        return _PATTERNS[config.scanner]
    try:
        pl.Series([""]).str.contains(config.pattern)
    except pl.exceptions.PolarsError as error:
        found = re.search(r"^error: (.*)", str(error), re.MULTILINE)
        raise ConfigError(
            f"The pattern {config.pattern!r} is not valid: {found[1] if found else error}. "
            "Use the syntax of Rust's regex crate, which has no look-around or back-references."
        ) from error
    return config.pattern


def kind(config: ScanConfig) -> pl.Expr:
    """The kind of the type in `text`."""
    text = pl.col("text")
    if config.ngrams is None:
        return _token_kind(config, text)
    is_run = text.str.contains(" ", literal=True) & (text.str.strip_chars_start() != "")
    alone = _token_kind(config, pl.when(~is_run).then(text))  # a null is spared the regexes
    return pl.when(is_run).then(pl.lit(NGRAM)).otherwise(alone)


def _token_kind(config: ScanConfig, text: pl.Expr) -> pl.Expr:
    """A token's first character past any blanks settles its kind."""
    is_word = text.str.contains(r"\S" if config.scanner == "whitespace" else _BEGINS_A_WORD)
    other = pl.when(~is_word).then(text)  # most are words, and a null is spared the other regexes
    return (
        pl.when(is_word)
        .then(pl.lit("word"))
        .when(other == "\n")
        .then(pl.lit("newline"))
        .when(~other.str.contains(r"\S"))
        .then(pl.lit("space"))
        .when(other.str.contains(r"^\s*\p{N}"))
        .then(pl.lit("number"))
        .otherwise(pl.lit("symbol"))
    )
