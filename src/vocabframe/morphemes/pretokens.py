r"""Pre-tokens: the words, numbers, runs of symbols and runs of blanks that no segment crosses.

    "Don't stop.\n\n  Go"    Don|'t| stop|.|\n\n | Go

This is GPT-2's rule, in which a space stays with the word after it, with two changes. Marks belong
to their word, or Hindi would break at every vowel. And only ASCII blanks are blanks, so that a
text can be cut before one without a look at what surrounds it.
"""

from typing import Any

import numpy as np
import polars as pl

from vocabframe import scan
from vocabframe.config import ScanConfig
from vocabframe.corpus import Batch, Cut
from vocabframe.engine.chunks import Mask, batch_bytes, count_runs

SETTINGS = {"pretoken_rules": 1}  # raised whenever the same text could give other pre-tokens
BLANKS = " \t\n\r\v\f"
_BLANK = r"[ \t-\r]"
_SOLID = r"'s|'t|'re|'ve|'m|'ll|'d| ?[\p{L}\p{M}]+| ?\p{N}+| ?[^ \t-\r\p{L}\p{M}\p{N}]+"
PATTERN = rf"{_SOLID}|{_BLANK}+(?![^ \t-\r])|{_BLANK}+"

_text = pl.col("text")


class PretokenTally:
    """Tells the engine how to count pre-tokens."""

    @property
    def cut(self) -> Cut:
        return "blank"

    @property
    def settings(self) -> dict[str, Any]:
        return dict(SETTINGS)

    def chunks(self, batch: Batch) -> pl.DataFrame:
        return count_runs(batch, chunk_starts(batch))

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        return from_chunks(chunks)

    def kind(self) -> pl.Expr:
        return scan.kind(ScanConfig())


def chunk_starts(batch: Batch) -> Mask:
    """The blanks that follow a non-blank. No pre-token runs over such a place."""
    codes = batch_bytes(batch)
    blank = (codes == 32) | (codes - 9 < 5)  # unsigned, so below 9 wraps round
    starts: Mask = np.zeros_like(blank)
    np.greater(blank[1:], blank[:-1], out=starts[1:])
    return starts


def from_chunks(chunks: pl.DataFrame) -> pl.DataFrame:
    """Counted chunks (text, count) to their pre-tokens (text, count), not yet summed.

    A chunk is a run of blanks and the run of other characters after it. Polars has no look-ahead,
    so the blanks that `PATTERN` keeps apart, all but the last, are taken off first.
    """
    solid = _text.str.strip_chars_start(BLANKS).str.len_chars().cast(pl.Int64)
    apart = (_text.str.len_chars() - solid - (solid > 0)).clip(0)
    parts = chunks.lazy().with_columns(apart=apart)
    blanks = parts.filter(pl.col("apart") > 0).select(_text.str.head("apart"), "count")
    rest = (
        parts.select(_text.str.slice("apart"), "count")
        .filter(_text != "")
        .select(_text.str.extract_all(f"{_SOLID}|{_BLANK}"), "count")
        .explode("text")
    )
    return pl.concat([blanks, rest]).collect()
