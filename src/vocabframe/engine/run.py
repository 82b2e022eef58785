"""Counts a corpus on every core, whole or shard by shard. Every way gives the same result."""

import os
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

from vocabframe.corpus import Corpus
from vocabframe.engine.budget import Budget, release_unused, size_of
from vocabframe.engine.chunks import ChunkCounter, in_slices, longest
from vocabframe.engine.shards import Task, is_sharded, sharding
from vocabframe.engine.store import CountStore, compact
from vocabframe.engine.tally import Tally
from vocabframe.engine.threads import Advance, Turn, Watch, in_threads, readers, turns
from vocabframe.errors import notify
from vocabframe.native import SWITCH, kernel
from vocabframe.settings import RunConfig
from vocabframe.show.progress import progress
from vocabframe.show.text import byte_size
from vocabframe.vocabulary import merge_counts

_LARGE = 100 * 10**6  # bytes of a corpus
_CHUNKS_AT = 32 * 2**20  # bytes of distinct chunks that are scanned together
_SLICE = 2**20  # bytes of them that one thread scans at a time: few, so that all finish together
_MANY = 2**19  # chunks
_LARGEST_TABLE = 160 * 2**20  # a larger one is no faster
_ALONE = threading.Lock()  # held while a very long chunk is scanned


def count_types(
    corpus: Corpus, tally: Tally, run: RunConfig, work: dict[str, int], watch: Watch | None = None
) -> Iterator[pl.DataFrame]:
    """(text, count) in one frame or more that share no text.

    After the last, `corpus.records` is whole, and `work` tells of any shards.
    `watch` is shown every batch, in order.
    """
    count, sharded = partial(_counted, tally, Budget.of(run)), is_sharded(corpus, run)
    if (corpus.size or 0) > _LARGE and kernel("count") is None and not os.environ.get(SWITCH):
        notify(
            "slow",
            "counting is several times faster with vocabframe's C kernel, which is not built; "
            "install a C compiler and Python's headers, and then vocabframe again",
        )
    with progress(corpus.size, shown=run.progress) as advance:
        if not sharded:
            yield from count(corpus, advance, watch)
            return
        if watch:  # shards that are counted elsewhere, or were earlier, do not pass by here
            deque(turns(corpus, tally, None, watch), maxlen=0)
        yield tally.schema.to_frame()
        # Where documents or runs of tokens are counted, no document may lie in two shards.
        cut = None if tally.counted.documents or tally.crosses_cuts else tally.cut
        task = Task(count, tally.schema, {"tally": tally.counted.as_json()}, cut, in_order=False)
        with sharding(task, corpus.config, run, work) as frames:
            yield from frames(corpus, advance)


def _counted(
    tally: Tally, budget: Budget, corpus: Corpus, advance: Advance, watch: Watch | None = None
) -> Iterator[pl.DataFrame]:
    stages, tasks = _Stages(tally, budget), readers(corpus, tally, advance, watch)
    for turn, types, chunks in in_threads(stages.first, tasks, budget.threads, ordered=False):
        if turn and types is not None:
            stages.keep(turn, types)
        stages.hold(chunks)
    return stages.finish()


class _Stages:
    """`first` and `second` run on the pool, and all else on the calling thread."""

    def __init__(self, tally: Tally, budget: Budget) -> None:
        self.tally, self.budget, self.store = tally, budget, CountStore(budget)
        self.store.add(tally.schema.to_frame())
        self._idle: list[ChunkCounter] = []
        self._held: list[pl.DataFrame] = []
        self._size = 0
        self._documents = defaultdict[object, CountStore](lambda: CountStore(budget))  # long ones
        self._awaited = Counter[object]()  # their parts; below 0 until the last tells how many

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
        """A long document's parts come in any order. It counts once among a type's documents."""
        if (document := turn.document) is None or not self.tally.counted.documents:
            self.store.add(types)
            return
        self._documents[document].add(types)
        self._awaited[document] += -1 if turn.batch.more else turn.part
        if not self._awaited[document]:
            del self._awaited[document]
            for part in self._documents.pop(document).parts():
                self.store.add(part.with_columns(documents=pl.lit(1, pl.UInt64)))

    def hold(self, chunks: list[pl.DataFrame]) -> None:
        self._held += chunks
        self._size += sum(map(size_of, chunks))
        # A whole table's chunks are distinct already, and not worth summing with the next one's.
        is_whole = any(len(each) > _MANY for each in chunks)
        if is_whole or self._size > min(_CHUNKS_AT, self.budget.size // 2):
            self._scan_held()

    def finish(self) -> Iterator[pl.DataFrame]:
        counters = (self._idle.pop() for _ in range(len(self._idle)))
        for chunks in in_threads(ChunkCounter.drain, counters, self.budget.threads):
            self._held += chunks
        release_unused()
        self._scan_held()
        return self.store.parts()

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
