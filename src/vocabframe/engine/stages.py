"""Counts a corpus on every core. Every way of counting comes through here."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import polars as pl

from vocabframe.corpus import Corpus
from vocabframe.engine.budget import Budget, release_unused, size_of
from vocabframe.engine.chunks import ChunkCounter, in_slices, longest
from vocabframe.engine.store import CountStore, compact
from vocabframe.engine.tally import Tally
from vocabframe.engine.threads import Advance, Lanes, Turn, Watch, in_order, in_threads
from vocabframe.show.text import byte_size
from vocabframe.vocabulary import merge_counts

_CHUNKS_AT = 32 * 2**20  # bytes of distinct chunks that are scanned together
_SLICE = 2**20  # bytes of them that one thread scans at a time: few, so that all finish together
_MANY = 2**19  # chunks
_LARGEST_TABLE = 160 * 2**20  # a larger one is no faster
_ALONE = threading.Lock()  # held while a very long chunk is scanned


def count_into(
    store: CountStore,
    corpus: Corpus,
    tally: Tally,
    budget: Budget,
    advance: Advance = None,
    watch: Watch | None = None,
) -> None:
    """Add the counts of a corpus's types to the store, and leave `corpus.records` whole."""
    lanes = None if watch or corpus.size is None else Lanes(corpus, tally, advance)
    tasks = lanes.tasks() if lanes else in_order(corpus, tally, advance, watch)
    stages = _Stages(tally, budget, store)
    store.add(tally.schema.to_frame())
    for turn, types, chunks in in_threads(stages.first, tasks, budget.threads, ordered=False):
        if turn and types is not None:
            stages.keep(turn, types)
        stages.hold(chunks)
    if lanes:
        lanes.finish()
    stages.finish()


@dataclass
class _LongDocument:
    """Its parts may be done in any order. It counts once among each of its types' documents."""

    store: CountStore
    seen: int = 0
    parts: int | None = None


@dataclass
class _Stages:
    """`first` and `second` run on the pool, and all else on the calling thread."""

    tally: Tally
    budget: Budget
    store: CountStore
    _idle: list[ChunkCounter] = field(default_factory=list)
    _held: list[pl.DataFrame] = field(default_factory=list)
    _size: int = 0
    _documents: dict[tuple[int, int], _LongDocument] = field(default_factory=dict)

    def first(
        self, task: Callable[[], Turn | None]
    ) -> tuple[Turn | None, pl.DataFrame | None, list[pl.DataFrame]]:
        """A batch's types if the tally gives them at once, else any chunks that found no room."""
        if (turn := task()) is None:
            return None, None, []
        if (types := self.tally.at_once(turn.batch)) is not None:
            return turn, types, []
        if self.tally.cut is None:  # whole documents hardly repeat, and are too large to hold on to
            groups = {"group": pl.Series(turn.batch.groups)} if self.tally.is_grouped else {}
            return turn, self.second(turn.batch.counted().with_columns(**groups)), []
        try:
            counter = self._idle.pop()
        except IndexError:
            room = min(self.budget.size // self.budget.threads, _LARGEST_TABLE)
            counter = ChunkCounter(self.tally.chunking, room)
        chunks = counter.add(turn.batch)
        self._idle.append(counter)
        return None, None, chunks

    def second(self, chunks: pl.DataFrame) -> pl.DataFrame:
        if (size := longest(chunks)) < _SLICE:
            return compact(self.tally.types(chunks))
        with _ALONE:
            what = f"A run of {byte_size(size)} that cannot be cut"
            self.budget.require(self.tally.memory_for(chunks), what)
            return compact(self.tally.types(chunks))

    def keep(self, turn: Turn, types: pl.DataFrame) -> None:
        if turn.document is None or not self.tally.counted.documents:
            self.store.add(types)
            return
        document = self._documents.setdefault(turn.document, _LongDocument(CountStore(self.budget)))
        document.store.add(types)
        document.seen += 1
        document.parts = document.parts if turn.batch.more else turn.part + 1
        if document.seen == document.parts:
            for part in self._documents.pop(turn.document).store.parts():
                self.store.add(part.with_columns(documents=pl.lit(1, pl.UInt64)))

    def hold(self, chunks: list[pl.DataFrame]) -> None:
        self._held += chunks
        self._size += sum(map(size_of, chunks))
        # A whole table's chunks are distinct already, and not worth summing with the next one's.
        if self._size > min(_CHUNKS_AT, self.budget.size // 2) or any(
            len(c) > _MANY for c in chunks
        ):
            self._scan_held()

    def finish(self) -> None:
        counters = (self._idle.pop() for _ in range(len(self._idle)))
        for chunks in in_threads(ChunkCounter.drain, counters, self.budget.threads):
            self._held += chunks
        release_unused()
        self._scan_held()

    def _scan_held(self) -> None:
        for types in in_threads(self.second, self._slices(), self.budget.threads, ordered=False):
            self.store.add(types)

    def _slices(self) -> Iterator[pl.DataFrame]:
        held, self._held, self._size = self._held, [], 0
        if held:
            is_summed = len(held) > 1 and (not self.tally.is_cheap or _repeat_often(held))
            chunks = merge_counts(held) if is_summed else pl.concat(held)
            held.clear()
            # Equal chunks of different groups go together, so that they are scanned once.
            together = chunks.sort(pl.col("text").hash()) if self.tally.is_grouped else chunks
            yield from in_slices(together, _SLICE)


def _repeat_often(frames: list[pl.DataFrame]) -> bool:
    """Whether summing would spare a quarter of the chunks, going by a sample of the texts."""
    hashes = pl.concat(frame["text"].hash() for frame in frames)
    sample = hashes.filter(hashes < 2**58)
    return sample.n_unique() <= 0.75 * len(sample)
