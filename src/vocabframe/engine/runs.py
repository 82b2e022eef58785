"""Finds equal runs in a stream of numbered tokens, by sorting and without spelling them.

    tokens   a b a b c        places, sorted by the tokens that follow   0 2 1 3 4

Equal runs of any length begin at neighbouring places in that order. The number of a run is the
rank of the first of them, so `a b` is 0, `b a` is 2 and `b c` is 3.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.text.hashing import buffers

Numbers = NDArray[np.integer]
_MASKS = (np.tri(13, 12, -1, np.uint8) * 255).view("<u4")  # by size, which of 12 bytes a text has


class Runs:
    def __init__(
        self, words: pl.Series, codes: Numbers, opens: NDArray[np.bool_], lengths: range
    ) -> None:
        """`codes` says which of the `words` each token is. No run goes on into one that `opens`."""
        ends = np.append(np.flatnonzero(opens), len(codes))
        room = ends.repeat(np.diff(ends, prepend=0)) - np.arange(len(codes))
        room = room.clip(max=lengths[-1]).astype(np.uint8)
        self._lengths = lengths
        self._codes = np.pad(codes, (0, lengths[-1]), constant_values=len(words))
        places = np.flatnonzero(room >= lengths[0]).astype(np.uint32)
        self._places, self._shared = _sorted(places, self._codes, lengths)
        self._room = room[self._places]
        spaced = (words + " ").rechunk().to_arrow()
        text, self._offsets = buffers(spaced.take(pl.Series(codes).to_arrow()))
        self._text = np.pad(text, (0, 12))

    def __iter__(self) -> Iterator[tuple[int, Numbers, Numbers]]:
        """For each length: the number of every run, in rising order, and where each begins."""
        ranks = np.arange(len(self._places), dtype=np.uint32)
        for n in self._lengths:
            fits = self._room >= n
            yield n, np.maximum.accumulate(ranks * (self._shared < n))[fits], self._places[fits]

    def first_codes(self, runs: Numbers) -> Numbers:
        return self._codes[self._places[runs]]

    def spelled(self, runs: Numbers, n: int | Numbers) -> pl.Series:
        """As Arrow's views into the stream's text, which copy 16 bytes however long a run is."""
        places = self._places[runs]
        starts = self._offsets[places]
        sizes = self._offsets[places + n] - starts - 1
        heads = np.ndarray(len(self._text) - 11, "V12", self._text, strides=1)[starts]
        heads = heads.view("<u4").reshape(-1, 3) & _MASKS.take(sizes, 0, mode="clip")
        # A view is a size and up to 12 bytes, or a size, 4 bytes, a buffer's number and an offset.
        views, is_long = np.column_stack([sizes.astype("<u4"), heads]), sizes > 12
        views[:, 2] *= ~is_long
        views[:, 3] = np.where(is_long, starts, views[:, 3])
        parts = [None, pa.py_buffer(views), pa.py_buffer(self._text)]
        return pl.Series("text", pa.Array.from_buffers(pa.string_view(), len(views), parts))


def _sorted(places: Numbers, codes: Numbers, lengths: range) -> tuple[Numbers, Numbers]:
    """The places in order, and how many tokens each shares with the one before it.

    Each round sorts by one more token, and only those that are still tied, which are soon few.
    """
    shared, tied = np.zeros(len(places), np.uint8), np.arange(len(places), dtype=np.uint32)
    first, words = int(1 not in lengths), int(codes.max()) + 1  # a first round may take two
    ties = first * codes[places].astype(np.int64)
    for ahead in range(first, lengths[-1]):
        before = places[tied]
        keys, order = _ordered(ties * words + codes[ahead:][before])
        places[tied] = before[order]
        is_same = np.diff(keys, prepend=-1) == 0
        shared[tied[is_same]] = ahead + 1
        stays = is_same | np.roll(is_same, -1)
        tied, ties = tied[stays], (~is_same[stays]).cumsum()
    return places, shared


def _ordered(keys: Numbers) -> tuple[Numbers, Numbers]:
    """Sorted, and where each came from. Sorting numbers is ten times faster than `argsort`."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)) >> 63 - bits:
        return np.sort(keys), keys.argsort()
    keys <<= bits
    keys |= np.arange(len(keys))
    keys.sort()
    return keys >> bits, keys & (1 << bits) - 1


def summed(runs: Numbers, documents: Numbers | None) -> pl.DataFrame:
    """(text, count) of equal numbers, and with their documents the number of those."""
    distinct, times = np.unique(runs, return_counts=True)
    counts = pl.DataFrame({"text": distinct, "count": times.astype(np.uint64)})
    if documents is None:
        return counts
    pairs = np.sort(runs.astype(np.int64) << 32 | documents)
    holders = (np.diff(pairs, prepend=-1) > 0).cumsum()[times.cumsum() - 1]
    return counts.with_columns(documents=np.diff(holders, prepend=0).astype(np.uint64))
