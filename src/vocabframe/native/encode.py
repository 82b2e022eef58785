"""Two loops of encoding: a BPE's merges on words of bytes, and gathering rows of IDs.

Rows are flat: their IDs end to end, and the offsets at which each begins and the last one ends.
"""

import os
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.native import kernel
from vocabframe.text.hashing import buffers

Ids = NDArray[np.uint32]
Rows = tuple[Ids, NDArray[np.int64]]
MOST = 2**21 - 1  # of IDs and of merges, for the kernel


def gather(rows: Rows, numbers: Ids, firsts: NDArray[np.int64]) -> Rows:
    """The rows of these numbers, with those from one of `firsts` to the next joined into one."""
    ids, offsets = rows
    if module := kernel("encode"):
        out, ends = np.empty(3 * len(numbers), np.uint32), np.empty_like(firsts)
        while (size := module.gather(ids, offsets, numbers, firsts, out, ends)) > len(out):
            out = np.empty(size, np.uint32)
        return out[:size], ends
    starts = offsets[numbers]
    lengths = offsets[numbers.astype(np.int64) + 1] - starts
    ends = np.append(0, lengths.cumsum())
    return ids[np.arange(ends[-1]) + (starts - ends[:-1]).repeat(lengths)], ends[firsts]


class Merges:
    """Merges a word's pair of the lowest rank, the leftmost of equals, until none is left."""

    def __init__(self, of_byte: Ids, merges: Ids) -> None:
        """`merges` has (left, right, token) by rank. Of a repeated pair, the last holds."""
        fits = max(len(merges), merges.max(initial=0)) < MOST
        self._module, self._of_byte = kernel("encode") if fits else None, of_byte
        if self._module:
            self._merges = self._module.start(of_byte, merges, int.from_bytes(os.urandom(8)))
        else:
            self._merges = {(a, b): (rank, c) for rank, (a, b, c) in enumerate(merges.tolist())}

    def apply(self, words: pa.Array) -> Rows:
        """A row for each word."""
        data, offsets = buffers(words)
        ids = np.empty(len(data), np.uint32) if self._module else self._of_byte[data]
        return self.continued((ids, offsets), data.data)

    def continued(self, rows: Rows, text: bytes | memoryview = b"") -> Rows:
        """Rows that earlier merges have made, or else those of `text`'s bytes. It uses them up."""
        ids, offsets = rows
        if self._module is None:
            return flat([self._merged(ids[a:b].tolist()) for a, b in pairwise(offsets)])
        ends = np.empty_like(offsets)
        self._module.merge(self._merges, text, offsets, ids, ends)
        return ids[: ends[-1]], ends

    def _merged(self, ids: list[int]) -> list[int]:
        known = self._merges
        while pairs := [(known[p][0], at, p) for at, p in enumerate(pairwise(ids)) if p in known]:
            _, at, pair = min(pairs)
            ids[at : at + 2] = [known[pair][1]]
        return ids


def flat(rows: list[list[int]]) -> Rows:
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return np.fromiter(chain.from_iterable(rows), np.uint32, offsets[-1]), offsets
