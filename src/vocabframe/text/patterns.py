"""What can be told of a user's regular expression from its parts."""

import re
from collections.abc import Iterator

import polars as pl


def stops_at_blanks(pattern: str) -> bool:
    """Whether text may be cut at ASCII blanks without changing the pattern's matches.

    That is so when no part of it can match a blank or an end of the text.
    In doubt the answer is no, which costs only speed and memory.
    """
    if re.search(r"\(\?[a-zA-Z-]*(?:x|-[a-zA-Z]*u)|\[\^?\]", pattern):
        return False
    blanks = pl.Series(list(" \t\n\r\v\f"))
    for atom in atoms(pattern):
        if atom in ("^", "$", r"\A", r"\z"):
            return False
        if atom not in (r"\b", *"()|?*+{}"):
            matches = blanks.str.contains(f"(?s){atom}", strict=False)
            if matches.fill_null(True).any():
                return False
    return True


def atoms(regex: str) -> Iterator[str]:
    r"""Characters, escapes and whole classes: `a[b[c]]\p{L}` gives `a`, `[b[c]]`, `\p{L}`."""
    atom, depth = "", 0
    for piece in re.findall(r"\\[pPxuU]\{[^}]*\}|\\[pP].|\\x..|\\u....|\\.|.", regex, re.DOTALL):
        atom += piece
        depth = max(depth + (piece == "[") - (piece == "]"), 0)
        if not depth:
            yield atom
            atom = ""
