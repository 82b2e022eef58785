"""Which documents go where, how often and in what order: the split, the weights and the shuffle."""

import hashlib
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe.encoding.batches import IdBatch, as_rows, from_rows
from vocabframe.engine.budget import Budget
from vocabframe.engine.store import SpillFile

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_STEP = 4 * 2**20  # bytes of IDs that are handed on at a time
_ROWS = 2**17  # and documents
_HELD = 64 * 2**20  # by a shuffle, at most: more is no faster
_BITS = 6  # of the key, for each round of buckets


class Sink(Protocol):
    def add(self, ids: NDArray[Any], lengths: NDArray[np.int64]) -> None:
        """`lengths` are of the documents that begin in `ids`. Later calls may go on with one."""

    def finish(self) -> None: ...


@dataclass
class Amount:
    tokens: int = 0
    documents: int = 0

    def add(self, lengths: NDArray[np.int64], copies: NDArray[Any] | None = None) -> None:
        self.tokens += int(lengths.sum() if copies is None else lengths @ copies)
        self.documents += len(lengths) if copies is None else int(copies.sum())


@dataclass(frozen=True)
class Split:
    """What became of one source's documents."""

    kept: Amount  # for training, before its weight
    written: Amount
    aside: Amount


def distribute(
    batches: Iterable[IdBatch], sinks: Sequence[Sink], share: float, weight: Fraction, folder: Path
) -> Split:
    """`share` of the documents go to the second sink, and the rest `weight` times to the first."""
    amounts = Split(Amount(), Amount(), Amount())
    whole, rest = divmod(weight, 1)
    with tempfile.TemporaryFile(dir=folder) as held:
        for batch in batches:
            ids, lengths = batch.ids, np.diff(batch.offsets)
            # A long document waits on disk, since its hash is known only at its end.
            if is_long := batch.more or held.tell() > 0:
                held.write(ids.data)
                lengths = np.array([held.tell() // ids.itemsize])
                if batch.more:
                    continue
            aside = batch.hashes < int(share * 2**64)
            # Multiples of the golden ratio lie evenly, and follow no period that a corpus has.
            numbers = (amounts.kept.documents + (~aside).cumsum()).astype(np.uint64)
            copies = ~aside * (whole + (numbers * _GOLDEN < int(rest * 2**64)))
            amounts.kept.add(lengths, ~aside)
            amounts.written.add(lengths, copies)
            amounts.aside.add(lengths, aside)
            for sink, times in zip(sinks, (copies, aside.astype(np.int64)), strict=False):
                if is_long:
                    _send_long(held, ids.dtype, lengths, times[0], sink)
                else:
                    _send(batch, times, sink)
            if is_long:
                held.truncate(held.seek(0))
    return amounts


def write_all(batches: Iterable[IdBatch], sink: Sink) -> None:
    """Every document once, to a sink of one file, which may get a length after its IDs."""
    earlier = 0
    for batch in batches:
        lengths = np.diff(batch.offsets) + earlier
        sink.add(batch.ids, lengths[:0] if batch.more else lengths)
        earlier = lengths[0] if batch.more else 0


def _send(batch: IdBatch, copies: NDArray[np.int64], sink: Sink) -> None:
    lengths = np.diff(batch.offsets)
    if copies.max() <= 1:
        chosen = copies > 0
        sink.add(batch.ids if chosen.all() else batch.ids[chosen.repeat(lengths)], lengths[chosen])
        return
    rows, ends = as_rows(batch.ids, batch.offsets), copies.cumsum()
    step = min(_STEP // (batch.ids.itemsize * lengths.max() + 1) + 1, _ROWS)
    for start in range(0, ends[-1], step):
        places = np.searchsorted(ends, np.arange(start, min(start + step, ends[-1])), "right")
        sink.add(from_rows(rows.gather(places), batch.ids.dtype)[0], lengths[places])


def _send_long(
    held: IO[bytes], dtype: np.dtype[Any], length: NDArray[np.int64], copies: int, sink: Sink
) -> None:
    for _ in range(copies):
        held.seek(0)
        sink.add(np.frombuffer(held.read(_STEP), dtype), length)
        while data := held.read(_STEP):
            sink.add(np.frombuffer(data, dtype), length[:0])


class Shuffle:
    """A sink that hands its documents on at the end, sorted by a random key.

    The nth document's key is SplitMix64's nth number, and no two are equal. So the order depends on
    the seed and the number of documents alone, and not on batches or memory.
    """

    def __init__(self, sink: Sink, seed: int, dtype: np.dtype[Any], budget: Budget) -> None:
        self._sink, self._dtype, self._documents = sink, dtype, 0
        self._state = np.frombuffer(hashlib.sha256(b"%d" % seed).digest(), ">u8")[0]
        self._sorter = _Sorter(min(budget.size, _HELD), budget.folder)

    def add(self, ids: NDArray[Any], lengths: NDArray[np.int64]) -> None:
        if goes_on := not len(lengths):  # the rest of a long document, under the same key
            lengths = np.array([-1] if len(ids) else [], np.int64)
        first = self._documents + (not goes_on)
        self._documents += 0 if goes_on else len(lengths)
        keys = self._state + np.arange(first, first + len(lengths), dtype=np.uint64) * _GOLDEN
        keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
        if len(keys):
            rows = as_rows(ids, np.append(lengths.cumsum() - lengths, len(ids)))
            self._sorter.add(pl.DataFrame({"key": keys ^ keys >> 31, "ids": rows, "n": lengths}))

    def finish(self) -> None:
        for frame in self._sorter.sorted():
            lengths = frame["n"].to_numpy()
            self._sink.add(from_rows(frame["ids"], self._dtype)[0], lengths[lengths >= 0])
        self._sink.finish()


class _Sorter:
    """A stable sort by `key`: in memory if the rows fit, and else by buckets of its next bits."""

    def __init__(self, room: int, folder: str | None, shift: int = 64) -> None:
        self._room, self._folder, self._shift = room, folder, max(shift - _BITS, 0)
        self._held: list[pl.DataFrame] = []
        self._size = 0
        self._file: SpillFile | None = None
        self._buckets: dict[int, array[int]] = defaultdict(lambda: array("q"))  # their extents
        self._keys: dict[int, set[int]] = defaultdict(set)  # two at most: are all equal?

    def add(self, rows: pl.DataFrame) -> None:
        self._held.append(rows)
        self._size += int(rows["ids"].bin.size().sum()) + 64 * len(rows)
        if self._size > self._room:
            self._spill()

    def sorted(self) -> Iterator[pl.DataFrame]:
        if self._file is None:
            if self._held:
                rows = self._take().sort("key", maintain_order=True)
                steps = pl.col("ids").bin.size().cum_sum() // _STEP
                yield from rows.with_columns(step=steps).partition_by("step")
            return
        self._spill()
        for bucket, extents in sorted(self._buckets.items()):
            frames = map(self._file.read, zip(extents[::2], extents[1::2], strict=True))
            if len(self._keys[bucket]) > 1:
                inner = _Sorter(self._room, self._folder, self._shift)
                for frame in frames:
                    inner.add(frame)
                yield from inner.sorted()
            else:
                yield from frames
        self._file.close()

    def _take(self) -> pl.DataFrame:
        held, self._held, self._size = self._held, [], 0
        return pl.concat(held)

    def _spill(self) -> None:
        self._file = self._file or SpillFile(self._folder)
        if self._held:
            rows = self._take().with_columns(bucket=pl.col("key") // 2**self._shift % 2**_BITS)
            for (bucket,), part in rows.partition_by("bucket", as_dict=True).items():
                self._buckets[bucket].extend(self._file.write(part.drop("bucket")))
                if len(keys := self._keys[bucket]) < 2:
                    keys.update(part["key"].unique().head(2))
