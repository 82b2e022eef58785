"""Finds the texts that hold a character of some class, or one of some strings.

Polars could, but a query waits for Polars' threads: for ever after a fork, or when those threads
are themselves waiting for an expression to be encoded.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.native import kernel
from vocabframe.native.count import Codes, Mask
from vocabframe.text.hashing import buffers

POINTS = 0x110000
# In place of True, for a character that does not count after one of three bytes or more.
AFTER_NARROW = 2
_ASSIGNED = (0, 0xD800), (0xE000, 0x40000), (0xE0000, 0xE1000)  # the rest is unassigned or private


@lru_cache(16)
def members(pattern: str, others: bool = False) -> Mask:
    """By code point, whether it matches. Polars is asked, since Python's tables are older."""
    found = np.full(POINTS, others)
    for start, end in _ASSIGNED:
        found[start:end] = False
        every = np.arange(start, end, dtype="<u4").tobytes().decode("utf-32-le")
        for run in pl.Series([every]).str.extract_all(f"(?:{pattern})+")[0].to_list():
            found[ord(run[0]) : ord(run[-1]) + 1] = True
    return found


class Finder:
    def __init__(self, strings: Iterable[str], characters: Mask | Codes | None = None) -> None:
        self._members, self._module = (
            np.empty(0, bool) if characters is None else characters,
            kernel("find"),
        )
        kept: list[bytes] = []
        for string in sorted(each.encode() for each in strings if each):
            kept += [] if kept and string.startswith(kept[-1]) else [string]
        self._strings = kept
        self._flat = b"".join(kept), np.cumsum([0, *map(len, kept)], dtype=np.int64)

    def find(self, texts: pa.Array) -> Mask:
        found = np.zeros(len(texts), np.bool_)
        if self._module:
            self._module.find(self._members, *self._flat, *buffers(texts), found)
        elif self._strings or len(self._members):
            search = re.compile(b"|".join(map(re.escape, self._strings)) or b"(?!)").search
            for row, text in enumerate(texts.to_pylist()):
                pairs = pairwise(map(ord, " " + text)) if len(self._members) else ()
                holds = (self._members[b] & (3 if a < 0x800 else 1) for a, b in pairs)
                found[row] = search(text.encode()) or any(holds)
        return found
