"""Cuts texts into chunks and sums the equal ones: count.c, and its plain twin on NumPy and Arrow.

texts "to be, to"    cut around words    "to" 2   " " 2   "be" 1   "," 1
"""

import itertools
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa

from vocabframe.errors import CorpusError, Flag
from vocabframe.native import kernel
from vocabframe.text.hashing import buffers

Times = npt.NDArray[np.uint64] | None
Groups = npt.NDArray[np.uint32] | None
Codes = npt.NDArray[np.uint8]
Mask = npt.NDArray[np.bool_]
Bytes = frozenset[int]

_LONGEST = 2**32 - 1  # bytes in a chunk: the kernel's keys and Polars' strings hold no more
_WINDOW = 2**21  # bytes that the twin takes at a time, since it needs an offset for each chunk
_CACHED = 2**18  # bytes whose masks fit in the processor's cache
_WIDE_BLANKS = [int.from_bytes(c.encode()) for c in map(chr, range(0x80, 0x3001)) if c.isspace()]


@dataclass(frozen=True)
class Cut:
    """Cuts where a byte of a pair's first set meets one of its second, or else everywhere else."""

    pairs: tuple[tuple[Bytes, Bytes], ...]
    joins: bool = False  # the pairs name what stays together
    spares_wide_blanks: bool = False  # no cut after a blank of several bytes, such as U+3000

    def starts(self, codes: Codes) -> Mask:
        """For each byte, whether a cut stands before it. None stands before the first."""
        starts = np.zeros(len(codes), np.bool_)
        for at in range(0, len(codes), _CACHED):
            part = codes[at : at + _CACHED + 1]
            among = {each: _among(part, each) for each in set(sum(self.pairs, ()))}
            for before, after in self.pairs:
                starts[at + 1 : at + len(part)] |= among[before][:-1] & among[after][1:]
        starts[1:] ^= self.joins
        if self.spares_wide_blanks:
            places = np.flatnonzero(starts[1:] & (codes[:-1] > 127)) + 1
            a, b, c = (codes.take(places - n, mode="clip").astype(np.uint32) for n in (3, 2, 1))
            last = np.where(b >= 0xC0, b << 8 | c, a << 16 | b << 8 | c)
            starts[places[np.isin(last, _WIDE_BLANKS)]] = False
        return starts


@cache
def _ranges(values: Bytes) -> list[tuple[int, int]]:
    """(first, last) of each run: {1, 2, 5} gives (1, 2), (5, 5)."""
    firsts, lasts = (sorted(v for v in values if v + step not in values) for step in (-1, 1))
    return list(zip(firsts, lasts, strict=True))


def _among(codes: Codes, values: Bytes) -> Mask:
    found = np.zeros(len(codes), np.bool_)
    for first, last in _ranges(values):
        found |= codes - first <= last - first  # a byte below `first` wraps round to a high one
    return found


def open_table(cut: Cut, limit: int) -> "KernelTable | PlainTable":
    """A table that holds about `limit` bytes at most, and serves one thread at a time.

    `add` counts each text's chunks `times` over, and gives up what there is no room to hold.
    `drain` gives up the rest. Both give frames of (group, text, count), in no order.
    """
    module = kernel("count")
    return PlainTable(cut) if module is None else KernelTable(cut, limit, module)


class KernelTable:
    def __init__(self, cut: Cut, limit: int, module: ModuleType) -> None:
        self._module, self._counter = module, _start(module, cut, limit)
        self._cut = cut

    def add(self, texts: pa.Array, times: Times, groups: Groups) -> Iterator[pl.DataFrame]:
        data, offsets = _checked(texts, self._cut)
        more, at = [b"" if each is None else each for each in (times, groups)], 0
        while (at := self._module.add(self._counter, data, offsets, *more, at)) < len(data):
            yield from self.drain()

    def drain(self) -> Iterator[pl.DataFrame]:
        data, offsets, counts, groups = self._module.drain(self._counter)
        yield pl.DataFrame(
            {
                "group": np.frombuffer(groups, np.uint32),
                "text": pl.Series(as_chunks(data, np.frombuffer(offsets, np.int64))),
                "count": np.frombuffer(counts, np.uint64),
            }
        )


@dataclass(frozen=True)
class PlainTable:
    """Holds nothing: each window is summed and given up at once."""

    cut: Cut

    def add(self, texts: pa.Array, times: Times, groups: Groups) -> Iterator[pl.DataFrame]:
        data, offsets = _checked(texts, self.cut)
        edges = edges_of(data, offsets, self.cut)
        stops = [at + int(edges[at:].argmax()) for at in range(0, len(data), _WINDOW)]
        for start, end in itertools.pairwise(sorted({*stops, len(data)})):
            places = np.flatnonzero(edges[start : end + 1])
            chunks = as_chunks(data[start:end], places)
            if times is None and groups is None:
                found = pl.DataFrame(chunks.value_counts())  # hashes the texts where they lie
                rows = found.select(group=0, text="values", count="counts")
            else:
                text = np.searchsorted(offsets, places[:-1] + start, "right") - 1
                rows = pl.select(
                    group=0 if groups is None else groups[text],
                    text=pl.Series(chunks),
                    count=1 if times is None else times[text],
                )
            rows = rows.cast({"group": pl.UInt32, "count": pl.UInt64})
            yield rows if len(rows) < len(chunks) else rows.group_by("group", "text").sum()

    def drain(self) -> Iterator[pl.DataFrame]:
        return iter(())


class Numbering:
    """The other form of the table: it numbers chunks as they are first met. For one thread."""

    def __init__(self) -> None:
        self._module = kernel("count")
        self._known = _start(self._module, Cut(()), sys.maxsize) if self._module else {}
        self._room: list[Any] = [np.empty(1, kind) for kind in (np.uint32, np.uint8, np.int64)]

    def number(
        self, texts: pa.Array, cut: Cut
    ) -> tuple[npt.NDArray[np.uint32], npt.NDArray[np.int64], pa.Array]:
        """Each chunk's number, the offsets of each text's among these, and the new chunks."""
        data, offsets = _checked(texts, cut)
        if self._module is None:
            places = np.flatnonzero(edges_of(data, offsets, cut))
            coded = as_chunks(data, places).dictionary_encode()
            known, before = self._known, len(self._known)
            found = [known.setdefault(each, len(known)) for each in coded.dictionary.to_pylist()]
            numbers = np.array(found, np.uint32)
            new = coded.dictionary.filter(numbers >= before) if len(numbers) else coded.dictionary
            return numbers[coded.indices.to_numpy()], np.searchsorted(places, offsets), new
        # Room for a chunk at every byte. It is kept, since new pages are slow.
        if len(self._room[0]) <= len(data):
            self._room = [np.empty(len(data) * 5 // 4 + 1, each.dtype) for each in self._room]
        numbers, text, ends = (
            room[: len(data) + more] for room, more in zip(self._room, (0, 0, 1), strict=True)
        )
        firsts = np.empty_like(offsets)
        cutter = _start(self._module, cut, 0)
        size = self._module.number(self._known, cutter, data, offsets, numbers, firsts, text, ends)
        new = as_chunks(text[: ends[size]].copy(), ends[: size + 1].copy())
        return numbers[: firsts[-1]].copy(), firsts, new


def _start(module: ModuleType, cut: Cut, limit: int) -> Any:
    seeds = np.frombuffer(os.urandom(16), np.uint64).tolist()  # no result depends on them
    return module.start(*_as_bits(cut), cut.joins, cut.spares_wide_blanks, limit, *seeds)


def edges_of(data: Codes, offsets: npt.NDArray[np.int64], cut: Cut) -> Mask:
    """For each byte, and for the end, whether a chunk begins or ends there."""
    edges = np.append(cut.starts(data), True)
    edges[offsets] = True
    return edges


def _checked(texts: pa.Array, cut: Cut) -> tuple[Codes, npt.NDArray[np.int64]]:
    """The bytes and offsets of texts that have no chunk too long to count."""
    data, offsets = buffers(texts)
    edges = edges_of(data, offsets, cut) if len(data) > _LONGEST else None
    if edges is not None and np.diff(np.flatnonzero(edges)).max() > _LONGEST:
        raise CorpusError(
            "The corpus has a run of 4 GiB or more that cannot be cut, which is too long to "
            "count. Divide it into shorter documents, or leave it out with "
            f"{Flag('max_record_size', '4GB')} and {Flag('on_error', 'skip')}."
        )
    return data, offsets


def as_chunks(data: Codes | bytes, offsets: npt.NDArray[np.integer]) -> pa.Array:
    """The texts between the offsets, without a copy."""
    parts = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, parts)


@cache
def _as_bits(cut: Cut) -> tuple[bytes, ...]:
    """For each side and byte, a bit for each pair that has it. So a rule has up to eight."""
    return tuple(
        bytes(
            sum((byte in pair[side]) << n for n, pair in enumerate(cut.pairs))
            for byte in range(256)
        )
        for side in (0, 1)
    )
