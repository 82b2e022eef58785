r"""Pre-tokens: the words, numbers, runs of symbols and runs of blanks that no segment crosses.

    "Don't stop.\n\n  Go"    Don|'t| stop|.|\n\n | Go

This is GPT-2's rule, in which a space stays with the word after it, with two changes. Marks belong
to their word, or Hindi would break at every vowel. And only ASCII blanks are blanks, so that a
text can be cut before one without a look at what surrounds it.
"""

import polars as pl

from vocabframe.counted import Counted, CountKind
from vocabframe.engine import Tally, cuts

RULES = {"pretoken_rules": 1}  # raised whenever the same text could give other pre-tokens
BLANKS = " \t\n\r\v\f"
_BLANK = r"[ \t-\r]"
_SOLID = r"'s|'t|'re|'ve|'m|'ll|'d| ?[\p{L}\p{M}]+| ?\p{N}+| ?[^ \t-\r\p{L}\p{M}\p{N}]+"
PATTERN = rf"{_SOLID}|{_BLANK}+(?![^ \t-\r])|{_BLANK}+"

_text = pl.col("text")


class PretokenTally(Tally):
    counted = Counted(CountKind.PRETOKENS, RULES)
    cut, chunking = cuts.BEFORE_BLANKS, cuts.BEFORE_ASCII_BLANKS

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        return from_chunks(chunks)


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
