"""Sums counts exactly within a budget: in memory while they fit, by partition on disk beyond."""

import io
import os
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import polars as pl

from vocabframe.engine.budget import Budget, size_of
from vocabframe.engine.threads import in_threads
from vocabframe.errors import ArtifactError, Flag, system_reason
from vocabframe.vocabulary import merge_counts

PARTITIONS = 64
_MERGE_AT = 128 * 2**20
_BUCKETS, _BUCKETS_AT = 16, 8 * 2**20  # small sums are faster, and take less room
Extent = tuple[int, int]  # offset and length
_MANY_ROWS = 2**14
_SAMPLED = 256  # one in so many groups is remembered
_GROUP = 220  # bytes for each group, at the peak of summing and ranking a type that all have
_THREADS = 2  # each holds a frame


def partition(counts: pl.DataFrame, parts: int, seed: int = 0) -> dict[int, pl.DataFrame]:
    """A text always falls in the same part. Empty parts are left out."""
    keyed = counts.with_columns(part=pl.col("text").hash(seed) % parts)
    found = keyed.partition_by("part", as_dict=True, include_key=False)
    return {key[0]: frame for key, frame in found.items()}


def compact(counts: pl.DataFrame) -> pl.DataFrame:
    """A copy that lets go of the text of all the rows that were filtered or merged away."""
    return pl.DataFrame(counts.to_arrow())


def _has_many_texts(counts: pl.DataFrame) -> bool:
    texts = counts["text"]
    few = PARTITIONS if len(texts) < _MANY_ROWS else 1
    return any(part.n_unique() > few for part in (texts.head(1000), texts))


def sums(frames: Iterable[pl.DataFrame], budget: Budget, level: int = 1) -> Iterator[pl.DataFrame]:
    """Counts whose texts may repeat, to frames that share no text."""
    store = CountStore(budget, level)
    for frame in frames:
        store.add(frame)
    return store.parts()


class CountStore:
    def __init__(self, budget: Budget, level: int = 1) -> None:
        self._budget, self._level = budget, level
        self._held: list[pl.DataFrame] = []
        self._buckets: dict[int, list[pl.DataFrame]] = defaultdict(list)  # in place of `_held`
        self._size = self._merged = 0
        self._file: SpillFile | None = None
        self._unmerged = 0  # spills to come that skip the summing, since it last gained nothing
        self._spilled: dict[int, list[Extent]] = defaultdict(list)
        self._groups: set[str] = set()  # a sample

    def add(self, counts: pl.DataFrame) -> None:
        """Take (text, count) and perhaps `kind` and `documents`. Texts may repeat."""
        if self._level == 1 and self._budget.limit and "group" in counts.columns:
            groups = counts["group"].drop_nulls()
            self._groups.update(groups.filter(groups.hash() % _SAMPLED == 0).unique())
        size = size_of(counts)
        is_first = self._file is None and self._level == 1  # a partition is small enough as it is
        is_roomy = is_first and _BUCKETS_AT < self._size + size < self._budget.size // 2
        if is_roomy and not self._buckets:
            self._merged = self._size  # which puts the summing off
        most = max(self._budget.size, self._merged * 3 // 2)  # more, if it could not be spilled
        if self._size + size > min(most, self._merged * 3 // 2 + _MERGE_AT):
            (self._merge_buckets if is_roomy and self._buckets else self._merge)()
        self._held.append(counts)
        self._size += size
        while self._held and (is_roomy or self._buckets):
            for bucket, part in partition(self._held.pop(), _BUCKETS, self._level).items():
                self._buckets[bucket].append(part)

    def parts(self) -> Iterator[pl.DataFrame]:
        """The sums, in frames that share no text. It empties the store."""
        self._require_groups()
        if self._file is None:
            if self._held:
                yield merge_counts(self._take())
            while self._buckets:
                yield merge_counts(self._buckets.popitem()[1])
            self._take()
            return
        self._spill(pl.concat(self._take()))
        for places in self._spilled.values():
            # A partition that is itself too large is partitioned again, by another hash.
            yield from sums(self._file.read_all(places), self._budget, self._level + 1)
        self._file.close()

    def _require_groups(self) -> None:
        """A type's rows are held together, and a common type has one for nearly every group."""
        size = sum(_GROUP + 4 * len(name.encode()) for name in self._groups) * _SAMPLED
        about = int(float(f"{len(self._groups) * _SAMPLED:.2g}"))
        self._budget.require(size, f"Counting by about {about:,} groups")

    def _take(self) -> list[pl.DataFrame]:
        held = self._held + [part for parts in self._buckets.values() for part in parts]
        self._held, self._buckets, self._size, self._merged = [], defaultdict(list), 0, 0
        return held

    def _merge_buckets(self) -> None:
        for parts in self._buckets.values():
            parts[:] = [compact(merge_counts(parts))]
        self._size = self._merged = sum(size_of(parts[0]) for parts in self._buckets.values())

    def _merge(self) -> None:
        if not self._size:
            return
        if self._unmerged:
            self._unmerged -= 1
            self._spill(pl.concat(self._take()))
            return
        rows = sum(map(len, held := self._take()))
        merged = merge_counts(held)
        del held
        size = size_of(merged)
        # Rows of one text, as in many groups, cannot be parted by its hash.
        if size > self._budget.size // 2 and _has_many_texts(merged):
            self._spill(merged)
            self._unmerged = 7 if len(merged) > 0.8 * rows and self._level == 1 else 0
        else:
            if size > self._budget.size and self._file is None:
                self._require_groups()
            self._held, self._size, self._merged = [compact(merged)], size, size

    def _spill(self, counts: pl.DataFrame) -> None:
        self._file = self._file or SpillFile(self._budget.folder)
        parts = partition(counts, PARTITIONS, self._level)
        for index, place in zip(parts, self._file.write_all(parts.values()), strict=True):
            self._spilled[index].append(place)


class SpillFile:
    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        with self._guard():
            if folder:
                os.makedirs(folder, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def write_all(self, frames: Iterable[pl.DataFrame]) -> list[Extent]:
        return list(in_threads(self.write, frames, _THREADS))

    def read_all(self, places: Iterable[Extent]) -> Iterator[pl.DataFrame]:
        """Unpacked a few ahead of the caller."""
        return in_threads(self.read, places, _THREADS)

    def write(self, frame: pl.DataFrame) -> Extent:
        sink = io.BytesIO()
        frame.write_ipc_stream(sink, compression="lz4")
        data = sink.getbuffer()
        with self._guard():
            place = self._file.seek(0, io.SEEK_END), len(data)
            while data:
                data = data[self._file.write(data) :]
        return place

    def read(self, place: Extent) -> pl.DataFrame:
        with self._guard():
            self._file.seek(place[0])
            data = self._file.read(place[1])
        return pl.read_ipc_stream(data)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise ArtifactError(
                f"Counts cannot spill to {self._folder or tempfile.gettempdir()}: "
                f"{system_reason(error)}. Free some space, raise {Flag('memory_limit')}, or pass "
                f"a {Flag('work_dir')} on a larger disk."
            ) from error
