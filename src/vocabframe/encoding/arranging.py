"""Which documents go where, how often and in what order: the split, the weights and the shuffle."""

import hashlib
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.corpus import Corpus
from vocabframe.encoding.batches import IdBatch
from vocabframe.engine.budget import Budget
from vocabframe.engine.store import SpillFile
from vocabframe.text.hashing import buffers

# The side (1 for validation), IDs, and the lengths of the documents that begin in those IDs.
# A side's later chunks may go on with its last document.
Chunk = tuple[int, NDArray[Any], NDArray[np.int64]]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_STEP = 4 * 2**20  # bytes of IDs that are handed on at a time
_ROWS = 2**17  # and documents
_HELD = 64 * 2**20  # by a shuffle, at most: more is no faster
_BITS = 6  # of the key, for each round of buckets


def nothing() -> Counter[str]:
    return Counter(tokens=0, documents=0)


@dataclass(frozen=True)
class Part:
    """A source with its weight, and the tokens and documents that it has given."""

    name: str
    corpus: Corpus
    weight: Fraction
    unweighted: Counter[str] = field(default_factory=nothing)  # for training, before its weight
    written: Counter[str] = field(default_factory=nothing)
    aside: Counter[str] = field(default_factory=nothing)

    def describe(self) -> dict[str, Any]:
        others = {"unweighted": dict(self.unweighted), "validation": dict(self.aside)}
        return {"source": self.name, "weight": float(self.weight), **self.written, **others}


def distributed(
    batches: Iterable[IdBatch], part: Part, share: float, folder: Path
) -> Iterator[Chunk]:
    """`share` of the documents go aside, and the rest go to training as often as their weight."""
    whole, rest = divmod(part.weight, 1)
    with tempfile.TemporaryFile(dir=folder) as held:
        for batch in batches:
            ids, lengths = batch.ids, np.diff(batch.offsets)
            # A long document waits on disk, since its hash and length are known only at its end.
            if is_long := batch.more or held.tell() > 0:
                held.write(ids.data)
                lengths = np.array([held.tell() // ids.itemsize])
                if batch.more:
                    continue
            aside = batch.hashes < int(share * 2**64)
            # Multiples of the golden ratio lie evenly, and follow no period that a corpus has.
            numbers = (part.unweighted["documents"] + (~aside).cumsum()).astype(np.uint64)
            copies = ~aside * (whole + (numbers * _GOLDEN < int(rest * 2**64)))
            for total, n in (part.unweighted, ~aside), (part.written, copies), (part.aside, aside):
                total.update(tokens=int(lengths @ n), documents=int(n.sum()))
            if not is_long:
                yield from _repeated(0, batch, copies)
                yield from _repeated(1, batch, aside)
                continue
            for side in [0] * copies.sum() + [1] * aside.sum():
                held.seek(0)
                yield side, np.frombuffer(held.read(_STEP), ids.dtype), lengths
                while data := held.read(_STEP):
                    yield side, np.frombuffer(data, ids.dtype), lengths[:0]
            held.truncate(held.seek(0))


def _repeated(side: int, batch: IdBatch, copies: NDArray[Any]) -> Iterator[Chunk]:
    ids, lengths = batch.ids, np.diff(batch.offsets)
    if copies.max() == 1:
        chosen = copies > 0
        yield side, ids if chosen.all() else ids[chosen.repeat(lengths)], lengths[chosen]
    elif copies.any():
        rows, ends = _as_rows(ids, batch.offsets), copies.cumsum()
        step = min(_STEP // (ids.itemsize * lengths.max() + 1) + 1, _ROWS)
        for start in range(0, ends[-1], step):
            places = np.searchsorted(ends, np.arange(start, min(start + step, ends[-1])), "right")
            yield side, _bytes_of(rows.gather(places)).view(ids.dtype), lengths[places]


def shuffled(
    chunks: Iterable[Chunk], seed: int, dtype: np.dtype[Any], budget: Budget
) -> Iterator[Chunk]:
    """Each side's documents, sorted by a random key."""
    for frame in _sorted(_keyed(chunks, seed), min(budget.size, _HELD), budget.folder, 64):
        for (side,), rows in frame.partition_by("side", as_dict=True).items():
            lengths = rows["length"].to_numpy()
            yield side, _bytes_of(rows["ids"]).view(dtype), lengths[lengths >= 0]


def _keyed(chunks: Iterable[Chunk], seed: int) -> Iterator[pl.DataFrame]:
    """(key, ids, length, side). The rest of a long document has its key, and the length -1.

    A side's nth document has SplitMix64's nth number, and no two are equal. So the order depends on
    the seed and the number of documents alone, and not on batches or memory.
    """
    state, seen = np.frombuffer(hashlib.sha256(b"%d" % seed).digest(), ">u8")[0], [0, 0]
    for side, ids, lengths in chunks:
        seen[side] += len(lengths)
        lengths = lengths if len(lengths) else np.array([-1])
        numbers = np.arange(seen[side] - len(lengths), seen[side], dtype=np.uint64) + 1
        keys = state + numbers * _GOLDEN
        keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
        rows = _as_rows(ids, np.append(lengths.cumsum() - lengths, len(ids)))
        yield pl.DataFrame({"key": keys ^ keys >> 31, "ids": rows, "length": lengths, "side": side})


def _sorted(
    frames: Iterator[pl.DataFrame], room: int, folder: str | None, shift: int
) -> Iterator[pl.DataFrame]:
    """A stable sort by `key`: in memory if the rows fit, and else by its bits below `shift`."""
    held, shift = _taken(frames, room), max(shift - _BITS, 0)
    if held and sum(map(_size, held)) <= room:
        rows = pl.concat(held).sort("key", maintain_order=True)
        steps = pl.col("ids").bin.size().cum_sum() // _STEP
        yield from rows.with_columns(step=steps).partition_by("step")
        return
    file, buckets = SpillFile(folder), defaultdict[int, "array[int]"](lambda: array("q"))
    keys = defaultdict[int, set[int]](set)  # a few of each bucket's, to tell whether all are equal
    while held:
        rows = pl.concat(held).with_columns(bucket=pl.col("key") // 2**shift % 2**_BITS)
        for (bucket,), part in rows.partition_by("bucket", as_dict=True).items():
            buckets[bucket].extend(file.write(part.drop("bucket")))
            keys[bucket].update(part["key"].unique().head(2) if len(keys[bucket]) < 2 else ())
        del held, rows, part  # before more is read
        held = _taken(frames, room)
    for bucket, extents in sorted(buckets.items()):
        stored = map(file.read, zip(extents[::2], extents[1::2], strict=True))
        yield from _sorted(stored, room, folder, shift) if len(keys[bucket]) > 1 else stored
    file.close()


def _taken(frames: Iterator[pl.DataFrame], room: int) -> list[pl.DataFrame]:
    """The next frames, up to the one that overfills the room."""
    held = []
    while room >= 0 and (frame := next(frames, None)) is not None:
        held.append(frame)
        room -= _size(frame)
    return held


def _size(rows: pl.DataFrame) -> int:
    return int(rows["ids"].bin.size().sum()) + 64 * len(rows)


def _as_rows(ids: NDArray[Any], offsets: NDArray[np.int64]) -> pl.Series:
    """The bytes of each document's IDs, which Polars moves faster than lists."""
    parts = [None, pa.py_buffer(offsets * ids.itemsize), pa.py_buffer(ids)]
    return pl.Series(pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, parts))


def _bytes_of(rows: pl.Series) -> NDArray[np.uint8]:
    return buffers(rows.rechunk().to_arrow())[0]
