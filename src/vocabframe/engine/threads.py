"""The threads that all counting shares, and the lanes of sources that they read side by side."""

import os
import threading
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TypeVar

import numpy as np
import polars as pl

from vocabframe.corpus import Batch, Corpus
from vocabframe.corpus.sources import Source, together
from vocabframe.engine.tally import Tally

A = TypeVar("A")
B = TypeVar("B")
Advance = Callable[[int], None] | None
Watch = Callable[[Batch], None]

_LANE = 8 * 2**20  # bytes of small files that share a lane, so that its batches are full


def in_threads(
    work: Callable[[A], B], items: Iterable[A], threads: int = 0, *, ordered: bool = True
) -> Iterator[B]:
    """`map` on a pool, never far ahead of the caller. Unordered, a slow item holds up no other.

    The work must release the GIL to gain anything, and must not call this function itself.
    """
    threads = threads or pl.thread_pool_size()
    pool = _pool(threads, os.getpid())
    running: deque[Future[B]] = deque()

    def take() -> B:
        future = running[0] if ordered else wait(running, return_when=FIRST_COMPLETED).done.pop()
        running.remove(future)
        return future.result()

    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads + 1:
                yield take()
        while running:
            yield take()
    finally:
        for future in running:
            future.cancel()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Threads are kept, since each builds its own copy of a regex. A forked process has none."""
    return ThreadPoolExecutor(threads)


@dataclass(frozen=True)
class Turn:
    batch: Batch
    document: tuple[int, int] | None  # for a part of a long one: its lane, and its number there
    part: int


def turns(corpus: Corpus, tally: Tally, advance: Advance, lane: int = 0) -> Iterator[Turn]:
    """A corpus's batches in order, each with all that a thread needs to count it."""
    batches, part = corpus.batches(tally.cut, advance), 0
    for batch in tally.linked(with_sources(corpus, batches) if tally.by_source else batches):
        yield Turn(batch, (lane, batch.first) if part or batch.more else None, part)
        part = part + 1 if batch.more else 0


def with_sources(corpus: Corpus, batches: Iterator[Batch]) -> Iterator[Batch]:
    """The batches, with each text's path for its group. Any group that it had follows a NUL."""
    source, end = 0, 0  # the first source that a batch may hold, and the documents before it
    for batch in batches:
        records = corpus.records[source:]
        ends = end + np.cumsum([record.texts for record in records[:-1]], dtype=np.int64)
        numbers = np.arange(batch.first, batch.first + len(batch.texts))
        places = np.searchsorted(ends, numbers, "right")
        paths = pl.Series([record.path for record in records]).gather(places)
        if batch.groups is not None:
            paths += ("\0" + pl.Series(batch.groups)).fill_null("")
        yield replace(batch, groups=paths.to_arrow())
        source, end = source + places[-1], ends[places[-1] - 1] if places[-1] else end


def path_and_group(joined: pl.Expr) -> pl.Expr:
    """The two columns that `with_sources` made one."""
    return joined.str.splitn("\0", 2).struct.rename_fields(["path", "group"]).struct.unnest()


@dataclass(frozen=True, eq=False)
class _Lane:
    number: int
    turns: Iterator[Turn]
    lock: threading.Lock


class Lanes:
    """A further lane opens only when a thread finds all the open ones busy."""

    def __init__(self, corpus: Corpus, tally: Tally, advance: Advance) -> None:
        self._corpus, self._indexes = corpus, list(bundles(corpus.sources, _LANE))
        self._parts = [
            replace(corpus, sources=[corpus.sources[i] for i in run]) for run in self._indexes
        ]
        self._waiting = (
            _Lane(number, turns(part, tally, advance, number), threading.Lock())
            for number, part in enumerate(self._parts)
        )
        self._open: list[_Lane] = []
        self._lock, self._is_done = threading.Lock(), False
        self._failures: dict[int, Exception] = {}

    def tasks(self) -> Iterator[Callable[[], Turn | None]]:
        while not self._is_done:
            yield self._take

    def finish(self) -> None:
        """Raise the fault that one reader would have met first, or put the records in order."""
        if self._failures:
            raise self._failures[min(self._failures)]
        found = {
            index: record
            for run, part in zip(self._indexes, self._parts, strict=True)
            for index, record in zip(run, part.records, strict=True)
        }
        self._corpus.records = [found[index] for index in sorted(found)]

    def _take(self) -> Turn | None:
        while lane := self._choose():
            with lane.lock:
                try:
                    return next(lane.turns)
                except Exception as error:
                    self._close(lane, None if isinstance(error, StopIteration) else error)
        return None

    def _choose(self) -> _Lane | None:
        with self._lock:
            if idle := next((lane for lane in self._open if not lane.lock.locked()), None):
                return idle
            if not self._failures and (new := next(self._waiting, None)):
                self._open.append(new)
            self._is_done = not self._open
            return self._open[-1] if self._open else None

    def _close(self, lane: _Lane, failure: Exception | None) -> None:
        with self._lock:
            if failure:
                self._failures[lane.number] = failure
            last = min(self._failures, default=len(self._parts))
            self._open = [each for each in self._open if each is not lane and each.number < last]


def in_order(
    corpus: Corpus, tally: Tally, advance: Advance, watch: Watch | None
) -> Iterator[Callable[[], Turn | None]]:
    """Tasks whose batches the calling thread has read: a user's iterator may insist on that."""
    for turn in turns(corpus, tally, advance):
        if watch:
            watch(turn.batch)
        yield partial(replace, turn)


def bundles(sources: Sequence[Source], most: int, done: Container[int] = ()) -> Iterator[list[int]]:
    """The indexes of neighbouring sources, with up to `most` bytes or else one source in each."""
    bundle: list[int] = []
    size = 0
    for run in together(sources):
        indexes = [index for index in run if index not in done]
        own = sum(sources[index].size or 0 for index in indexes)
        if bundle and size + own >= most:
            yield bundle
            bundle, size = [], 0
        bundle += indexes
        size += own
    if bundle:
        yield bundle
