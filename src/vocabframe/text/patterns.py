"""What can be told of a user's regular expression from its parts."""

import re

import polars as pl

# A class, which may hold other classes that hold none.
CLASS = r"\[(?:\\.|[^][\\]|\[(?:\\.|[^][\\])+\])+\]"
_ATOM = re.compile(rf"{CLASS}|\\[pPxuU]\{{[^}}]*\}}|\\[pP].|\\x..|\\u....|\\.|.", re.DOTALL)


def stops_at_blanks(pattern: str) -> bool:
    """Whether text may be cut at ASCII blanks without changing the pattern's matches.

    That is so when no part of it can match a blank or an end of the text.
    In doubt the answer is no, which costs only speed and memory.
    """
    if re.search(r"\(\?[a-zA-Z-]*(?:x|-[a-zA-Z]*u)|\[\^?\]", pattern):
        return False
    blanks = pl.Series(list(" \t\n\r\v\f"))
    for atom in _ATOM.findall(pattern):
        if atom in ("^", "$", r"\A", r"\z"):
            return False
        if atom not in (r"\b", *"()|?*+{}"):
            matches = blanks.str.contains(f"(?s){atom}", strict=False)
            if matches.fill_null(True).any():
                return False
    return True
