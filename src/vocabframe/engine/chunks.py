"""The chunks of batches: counted in tables that the threads take in turn, or laid out in order."""

from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa

from vocabframe.corpus import Batch
from vocabframe.engine.cuts import Cut
from vocabframe.native.count import as_chunks, edges_of, open_table
from vocabframe.text.hashing import buffers

_NAME = 512  # bytes of the table's limit for each group's name, which Python holds
_ENCODED = 2**18  # bytes for tokenizers at a time, which takes a hundred times a text's size


class ChunkCounter:
    """Gives (text, count), or (group, text, count) for batches with groups. For one thread."""

    def __init__(self, cut: Cut, limit: int = 2**62) -> None:
        self._table = open_table(cut, limit)
        self._groups: dict[str | None, int] = {}
        self._most_groups = limit // _NAME

    def add(self, batch: Batch) -> list[pl.DataFrame]:
        """What the table had no room for."""
        groups = None
        if batch.groups is not None:
            coded = batch.groups.dictionary_encode("encode")
            known, names = self._groups, coded.dictionary.to_pylist()
            numbers = np.array([known.setdefault(name, len(known)) for name in names], np.uint32)
            groups = numbers[pl.Series(coded.indices).to_numpy()]
        found = [*map(self._named, self._table.add(batch.texts, batch.times, groups))]
        return found + self.drain() if len(self._groups) > self._most_groups else found

    def drain(self) -> list[pl.DataFrame]:
        found = [self._named(chunks) for chunks in self._table.drain() if len(chunks)]
        self._groups = {}
        return found

    def _named(self, chunks: pl.DataFrame) -> pl.DataFrame:
        if not self._groups:
            return chunks.drop("group")
        names = pl.Series("group", list(self._groups), pl.String)
        return chunks.with_columns(names.gather(chunks["group"]))


def count_each(batch: Batch, cut: Cut) -> pl.DataFrame:
    """(document, text, count) of the chunks of each text, which is numbered from 0."""
    table, numbers = open_table(cut, 2**62), np.arange(len(batch.texts), dtype=np.uint32)
    empty = pl.DataFrame(schema={"group": pl.UInt32, "text": pl.String, "count": pl.UInt64})
    found = [empty, *table.add(batch.texts, None, numbers), *table.drain()]
    return pl.concat(found).rename({"group": "document"})


def count_runs(batch: Batch, cut: Cut) -> pl.DataFrame:
    """(text, count) of one batch's chunks. Texts may repeat."""
    counter = ChunkCounter(cut)
    found = [*counter.add(Batch(batch.texts, times=batch.times)), *counter.drain()]
    return pl.concat([batch.counted().clear(), *found])


def cut_runs(batch: Batch, cut: Cut) -> tuple[pa.Array, npt.NDArray[np.int64]]:
    """The chunks in order, and their offsets. One begins with each document and at each cut."""
    data, documents = buffers(batch.texts)
    offsets = np.flatnonzero(edges_of(data, documents, cut)).astype(np.int64, copy=False)
    return as_chunks(data, offsets), offsets


def in_slices(texts: pl.DataFrame, size: int = _ENCODED) -> Iterator[pl.DataFrame]:
    """About `size` bytes of `text` at a time. A longer text comes first in its slice."""
    ends = (texts["text"].str.len_bytes().cast(pl.UInt64) + 16).cum_sum() // size
    start = 0
    for length in ends.rle().struct["len"] if len(ends) else ():
        yield texts.slice(start, length)
        start += length


def longest(texts: pl.DataFrame) -> int:
    """The bytes of the longest `text`."""
    return int(texts.select(pl.col("text").str.len_bytes().max().fill_null(0)).item())
