"""Cuts text that has no spaces, such as Chinese or minified JSON, for a tokenizer.

tokenizers takes over a hundred times a text's size in memory, so a long one must go in pieces.
"""

import re
from collections.abc import Iterator

import polars as pl

from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.superwords import STOPS

PIECE = 2**14  # characters
_CONTEXT, _TRIES = 32, 32
# After a letter or digit and before a blank or punctuation that joins no words; or within Han.
_PLACE = re.compile(r"(?<=[^\W_])[\s!-&(-/:-@\[-^{-~、。，：；！？]|(?<=[一-鿿])[一-鿿]")
_STOP = re.compile(f"[{STOPS}]")


def pieces(spec: TokenizerSpec, text: str, size: int | None = None) -> Iterator[str]:
    """A text in parts that give the same tokens, each of about `size` characters where it can.

    For a pipeline that may be cut at spaces. Those settle such a place by its neighbours alone,
    so trying the neighbourhood proves the cut. With superwords, no token may fit across it.
    """
    size = size or PIECE
    added = [token.content for token in spec.added] if len(text) > size else []
    added += map(spec.normalize, list(added))
    reach = _CONTEXT + max(map(len, added), default=0)

    def is_safe(at: int) -> bool:
        left, right = text[max(at - reach, 0) : at], text[at : at + reach]
        if spec.has_superwords:
            if spec.spans.cross(text, at):
                return False
        elif spec.pretokens(left + right) != spec.pretokens(left) + spec.pretokens(right):
            return False
        around = left + right + spec.normalize(left + right)
        return not any(token in around for token in added if token.strip())

    start, at, tries = 0, size, 0
    while place := (_STOP if spec.has_superwords else _PLACE).search(text, at):
        at, tries = place.start() + 1, tries + 1
        if is_safe(place.start()):
            yield text[start : place.start()]
            start, at, tries = place.start(), at + size, 0
        elif tries % _TRIES == 0:  # else a text with no safe place would take long
            at += size
    yield text[start:]


def divided(spec: TokenizerSpec, chunks: pl.DataFrame) -> pl.DataFrame:
    """The rows, with one for each piece of a long `text`."""
    is_long = chunks["text"].str.len_bytes() > 4 * PIECE
    if not is_long.any():
        return chunks
    long = chunks.filter(is_long)
    parts = pl.Series("text", [list(pieces(spec, text)) for text in long["text"]])
    return pl.concat([chunks.filter(~is_long), long.with_columns(parts).explode("text")])
