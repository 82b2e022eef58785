"""Text to token records: preparing a document, the scanners' patterns, and a token's kind."""

import re
from collections.abc import Iterator
from typing import Any, cast

import polars as pl

from vocabframe.config import ScanConfig
from vocabframe.errors import ConfigError

LETTER = r"[\p{L}&&[^\p{Han}]]"
_LETTERS = rf"{LETTER}[\p{{M}}{LETTER}]*"
_PICTOGRAPH = r"\p{Extended_Pictographic}[\p{M}\x{1F3FB}-\x{1F3FF}]*"

# The first rule that fits makes the token. The spelling is one that Polars' engine and
# Oniguruma read alike, since the Hugging Face export carries it over.
_DEFAULT_RULES = (
    r"\s",  # each blank alone, so that runs of blanks make no new types
    r"\p{Han}\p{M}*",  # Han has no spaces, and one character is a usable unit
    rf"{_LETTERS}(?:['’\x{{200C}}\x{{200D}}]{_LETTERS})*",  # don't; Persian and Indic joiners
    r"\p{N}+",
    r"[\x{1F1E6}-\x{1F1FF}]{2}",  # a flag
    rf"{_PICTOGRAPH}(?:\x{{200D}}{_PICTOGRAPH})*",  # an emoji sequence
    r"\S\p{M}*",
)
_PATTERNS = {"default": "|".join(_DEFAULT_RULES), "whitespace": r"\s|\S+", "chars": r"\s|\S"}

RECORD_SCHEMA = pl.Schema(
    {"document": pl.UInt64, "position": pl.UInt64, "text": pl.String, "kind": pl.String}
)


def scan(documents: pl.DataFrame, config: ScanConfig) -> pl.DataFrame:
    """(document, text) to token records (document, position, text, kind).

    Rows with the same document are its parts, in order. A position is the token's index in its
    document before any kind is dropped.
    """
    return (
        documents.select("document", tokens(prepare(pl.col("text"), config), config))
        .explode("text")
        .filter(pl.col("text") != "")
        .select(
            pl.col("document").cast(pl.UInt64),
            position=pl.int_range(pl.len(), dtype=pl.UInt64).over("document"),
            text="text",
            kind=kind(config),
        )
        .filter(~pl.col("kind").is_in(config.drop_kind))
    )


def prepare(text: pl.Expr, config: ScanConfig) -> pl.Expr:
    """Line ends to LF, then the normal form, then lower case if asked."""
    text = text.str.replace_all(r"\r\n?", "\n")
    if config.normalize != "none":
        text = text.str.normalize(cast(Any, config.normalize.upper()))
    return text.str.to_lowercase() if config.lowercase else text


def tokens(prepared: pl.Expr, config: ScanConfig) -> pl.Expr:
    """Each prepared text as a list of tokens. A user's pattern may give empty ones."""
    return prepared.str.extract_all(pattern(config))


def pattern(config: ScanConfig) -> str:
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
    """The kind of the token in `text`, which its first character past any blanks settles."""
    first = pl.col("text").str.strip_chars_start().str.head(1)
    blank = (
        pl.when(pl.col("text") == "\n")
        .then(pl.lit("newline"))
        .when(first == "")
        .then(pl.lit("space"))
    )
    if config.scanner == "whitespace":
        return blank.otherwise(pl.lit("word"))
    return (
        blank.when(first.str.contains(r"[\p{L}\p{Han}]"))
        .then(pl.lit("word"))
        .when(first.str.contains(r"\p{N}"))
        .then(pl.lit("number"))
        .otherwise(pl.lit("symbol"))
    )


def stops_at_blanks(config: ScanConfig) -> bool:
    """Whether text may be cut at ASCII blanks without changing its tokens.

    For a user's pattern that is so when no part of it can match a blank or an end of the text.
    In doubt the answer is no, which costs only speed and memory.
    """
    if config.pattern is None:
        return True
    if re.search(r"\(\?[a-zA-Z-]*[xu]|\[\^?\]", config.pattern):
        return False
    blanks = pl.Series(list(" \t\n\r\v\f"))
    for atom in _atoms(config.pattern):
        if atom in ("^", "$", r"\A", r"\z"):
            return False
        if atom not in (r"\b", *"()|?*+{}"):
            matches = blanks.str.contains(f"(?s){atom}", strict=False)
            if matches.fill_null(True).any():
                return False
    return True


def _atoms(regex: str) -> Iterator[str]:
    r"""Characters, escapes and whole classes: `a[b[c]]\p{L}` gives `a`, `[b[c]]`, `\p{L}`."""
    atom, depth = "", 0
    for piece in re.findall(r"\\[pPxuU]\{[^}]*\}|\\[pP].|\\x..|\\u....|\\.|.", regex, re.DOTALL):
        atom += piece
        depth = max(depth + (piece == "[") - (piece == "]"), 0)
        if not depth:
            yield atom
            atom = ""
