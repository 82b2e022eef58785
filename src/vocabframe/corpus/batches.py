"""Documents in batches of a size that suits counting, whatever the size of their sources."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.text.hashing import buffers

BLOCK = 2 * 2**20  # bytes read and counted at a time


@dataclass(frozen=True)
class Part:
    """Valid UTF-8 from a document that comes in parts."""

    data: bytes
    more: bool


@dataclass(frozen=True)
class Labelled:
    """Texts with what stands beside each. A corpus has each of these for all texts or for none."""

    texts: bytes | pa.Array | Part
    times: list[int] | None = None  # once or more
    groups: list[str | None] | None = None
    carried: list[dict[str, Any]] | pl.DataFrame | None = None


# What a format's reader yields: one whole document, an array of them, or a part of one.
Piece: TypeAlias = bytes | pa.Array | Part | Labelled


@dataclass(frozen=True)
class Batch:
    """Whole documents, or a single part of a long one."""

    texts: pa.Array  # large_string, no nulls
    first: int = 0  # the index in the corpus of the first text's document
    more: bool = False  # the next batch goes on with this document
    times: NDArray[np.uint64] | None = None  # how often each text counts, if not once
    groups: pa.Array | None = None  # large_string: the group of each text, which may be null
    labels: pl.DataFrame | None = None  # `row` and the columns of `Corpus.carried`, for each text

    def counted(self) -> pl.DataFrame:
        """(text, count)"""
        count = pl.lit(1, pl.UInt64) if self.times is None else pl.Series(self.times)
        return pl.Series("text", self.texts).to_frame().with_columns(count=count)

    def as_piece(self) -> Labelled:
        """Whole documents, to be packed again."""
        times = None if self.times is None else self.times.tolist()
        groups = None if self.groups is None else self.groups.to_pylist()
        return Labelled(self.texts, times, groups, self.labels)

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


class _Labels:
    """Those of the texts that wait for a batch."""

    def __init__(self) -> None:
        self._times: list[int] = []
        self._groups: list[str | None] = []
        self._frames: list[pl.DataFrame] = []
        self._rows: list[dict[str, Any]] = []

    def add(self, piece: Labelled) -> None:
        self._times += piece.times or ()
        self._groups += piece.groups or ()
        if isinstance(piece.carried, pl.DataFrame):
            self._gather()
            self._frames.append(piece.carried)
        else:
            self._rows += piece.carried or ()

    def batch(self, texts: pa.Array, first: int, more: bool = False) -> Batch:
        size, labels = len(texts), None
        times = np.array(self._times[:size], np.uint64) if self._times else None
        groups = (
            pl.Series(self._groups[:size], dtype=pl.String).to_arrow() if self._groups else None
        )
        del self._times[:size], self._groups[:size]
        self._gather()
        if self._frames:
            labels = pl.concat(self._frames, how="diagonal_relaxed")
            labels, self._frames = labels[:size], [labels[size:]] if len(labels) > size else []
        return Batch(texts, first, more, times, groups, labels)

    def _gather(self) -> None:
        if self._rows:
            schema = dict.fromkeys(self._rows[0], pl.String()) | {"row": pl.UInt64()}
            self._frames.append(pl.DataFrame(self._rows, schema))
            self._rows = []


def pack(pieces: Iterable[Piece]) -> Iterator[Batch]:
    first, size = 0, 0
    arrays: list[pa.Array] = []
    loose: list[bytes] = []
    labels = _Labels()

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
            yield labels.batch(texts, first)
            first, size = first + len(texts), 0

    for piece in pieces:
        if isinstance(piece, Labelled):
            labels.add(piece)
            piece = piece.texts
        if isinstance(piece, Part):
            yield from flush()
            yield labels.batch(as_texts([piece.data]), first, piece.more)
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
