"""Documents in batches of a size that suits counting, whatever the size of their sources."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.hashing import buffers

BLOCK = 2 * 2**20  # bytes read and counted at a time


class Cut(Protocol):
    """Where a long document may be cut into parts. `engine.cuts` has the rules."""

    def starts(self, codes: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """For each byte, whether a part may begin there."""


@dataclass(frozen=True)
class Part:
    """Valid UTF-8 from a document that comes in parts."""

    data: bytes
    more: bool


@dataclass(frozen=True)
class Repeated:
    """One text or an array of them, and how often each counts: once or more."""

    texts: bytes | pa.Array
    times: list[int]


# What a format's reader yields: one whole document, an array of them, or a part of one.
Piece: TypeAlias = bytes | pa.Array | Part | Repeated


@dataclass(frozen=True)
class Batch:
    """Whole documents, or a single part of a long one."""

    texts: pa.Array  # large_string, no nulls
    first: int = 0  # the index in the corpus of the first text's document
    more: bool = False  # the next batch goes on with this document
    times: NDArray[np.uint64] | None = None  # how often each text counts, if not once
    groups: pa.Array | None = None  # large_string: the group of each text, which may be null

    def counted(self) -> pl.DataFrame:
        """(text, count)"""
        count = pl.lit(1, pl.UInt64) if self.times is None else pl.Series(self.times)
        return pl.Series("text", self.texts).to_frame().with_columns(count=count)

    def frame(self) -> pl.DataFrame:
        """(document, text)"""
        numbers = np.arange(self.first, self.first + len(self.texts), dtype=np.uint64)
        return pl.DataFrame({"document": numbers, "text": pl.Series(self.texts)})


def as_texts(documents: list[bytes]) -> pa.Array:
    """A large_string array of bytes that are not checked again."""
    # `pa.array` would copy a lone document, and import pandas wherever that is installed.
    offsets = np.cumsum([0, *map(len, documents)], dtype=np.int64)
    parts = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(documents))]
    return pa.Array.from_buffers(pa.large_string(), len(documents), parts)


def pack(pieces: Iterable[Piece]) -> Iterator[Batch]:
    first, size = 0, 0
    arrays: list[pa.Array] = []
    loose: list[bytes] = []
    times: list[int] = []  # of all texts that wait, in a corpus with counts

    def gather() -> None:
        if loose:
            arrays.append(as_texts(loose))
            loose.clear()

    def flush() -> Iterator[Batch]:
        nonlocal first, size
        gather()
        if arrays:
            texts = arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)
            arrays.clear()
            counts = np.array(times[: len(texts)], np.uint64) if times else None
            del times[: len(texts)]
            yield Batch(texts, first, times=counts)
            first, size = first + len(texts), 0

    for piece in pieces:
        if isinstance(piece, Repeated):
            times += piece.times
            piece = piece.texts
        if isinstance(piece, Part):
            yield from flush()
            yield Batch(as_texts([piece.data]), first, piece.more)
            first += not piece.more
        elif isinstance(piece, bytes):
            loose.append(piece)
            size += len(piece) + 8
        else:
            for texts in _slices(piece):
                gather()
                arrays.append(texts)
                size += texts.nbytes
                if size >= BLOCK * 0.75:
                    yield from flush()
        if size >= BLOCK * 0.75:
            yield from flush()
    yield from flush()


def _slices(texts: pa.Array) -> Iterator[pa.Array]:
    offsets, start = buffers(texts)[1], 0
    while start < len(texts):
        end = min(int(np.searchsorted(offsets, offsets[start] + BLOCK)), len(texts))
        yield texts[start:end]
        start = end
