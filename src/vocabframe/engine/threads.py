"""The threads that all counting shares, and the lanes of sources that they read side by side."""

import os
import threading
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import polars as pl

from vocabframe.corpus import Batch, Corpus
from vocabframe.corpus.sources import Source, together
from vocabframe.engine.tally import Tally

A = TypeVar("A")
B = TypeVar("B")
Advance = Callable[[int], None] | None
Watch = Callable[[Batch], None]
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # on threads, or on Ray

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


def turns(
    corpus: Corpus, tally: Tally, advance: Advance, watch: Watch | None = None, lane: int = 0
) -> Iterator[Turn]:
    """A corpus's batches in order, each with all that a thread needs to count it."""
    batches, part = corpus.batches(tally.cut, advance), 0
    for batch in tally.linked(with_sources(corpus, batches) if tally.by_source else batches):
        if watch:
            watch(batch)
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


def readers(
    corpus: Corpus, tally: Tally, advance: Advance, watch: Watch | None
) -> Iterator[Callable[[], Turn | None]]:
    """Functions for the pool, each of which gives a batch, or None near the end."""
    if watch or corpus.size is None:  # on the calling thread: a user's iterator may insist on that
        yield from (partial(replace, turn) for turn in turns(corpus, tally, advance, watch))
        return
    runs = list(bundles(corpus.sources, _LANE))
    parts = [replace(corpus, sources=[corpus.sources[index] for index in run]) for run in runs]
    lanes = _Lanes(turns(part, tally, advance, lane=number) for number, part in enumerate(parts))
    while lanes.unfinished:
        yield lanes.take
    if lanes.failure:
        raise lanes.failure
    found = dict(zip(chain(*runs), (r for part in parts for r in part.records), strict=True))
    corpus.records = [found[index] for index in sorted(found)]


class _Lanes:
    """A thread takes from the first lane that is free, so a further one opens only at need."""

    def __init__(self, lanes: Iterable[Iterator[Turn]]) -> None:
        self.unfinished = [(lane, threading.Lock()) for lane in lanes]
        self.failure: Exception | None = None  # the one that a single reader would have met
        self._lock = threading.Lock()

    def take(self) -> Turn | None:
        while True:
            with self._lock:
                if not self.unfinished:
                    return None
                free = (each for each in self.unfinished if not each[1].locked())
                lane, lock = chosen = next(free, self.unfinished[-1])
            with lock:
                try:
                    return next(lane)
                except Exception as error:
                    with self._lock, suppress(ValueError):  # another thread may have removed it
                        at = self.unfinished.index(chosen)
                        if isinstance(error, StopIteration):
                            del self.unfinished[at]
                        else:  # the later lanes no longer matter
                            self.failure = error
                            del self.unfinished[at:]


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
