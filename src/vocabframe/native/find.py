"""Finds the texts that hold a character of some class, or one of some strings.

Polars could, but a query waits for Polars' threads: for ever after a fork, or when those threads
are themselves waiting for an expression to be encoded.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.native import kernel
from vocabframe.native.count import Codes, Mask, as_chunks
from vocabframe.text.hashing import buffers

POINTS = 0x110000
# In place of True, for a character that does not count after one of three bytes or more.
AFTER_NARROW = 2
_ASSIGNED = (0, 0xD800), (0xE000, 0x40000), (0xE0000, 0xE1000)  # the rest is unassigned or private


@lru_cache(16)
def members(pattern: str, others: bool = False) -> Mask:
    """By code point, whether it matches. Polars is asked, since Python's tables are older."""
    found = np.full(POINTS, others)
    points, characters = _assigned()
    found[points] = characters.str.contains(f"^(?:{pattern})").to_numpy()
    return found


@cache
def _assigned() -> tuple[NDArray[np.uint32], pl.Series]:
    points = np.concatenate([np.arange(*span, dtype="<u4") for span in _ASSIGNED])
    data = np.frombuffer(points.tobytes().decode("utf-32-le").encode(), np.uint8)
    starts = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
    return points, pl.Series(as_chunks(data, starts))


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
