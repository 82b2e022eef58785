"""Counts a stream of batches on every core. Every way of counting comes through here."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import polars as pl

from vocabframe.corpus import Batch
from vocabframe.corpus.batches import as_texts
from vocabframe.engine.budget import Budget, size_of
from vocabframe.engine.store import CountStore, compact
from vocabframe.engine.tally import Tally
from vocabframe.vocabulary import merge_counts

A = TypeVar("A")
B = TypeVar("B")

_CHUNKS_AT = 32 * 2**20  # bytes of distinct chunks that are scanned together
_SLICE = 2**15  # chunks that one thread scans at a time: few, so that all finish together


def in_threads(work: Callable[[A], B], items: Iterable[A], threads: int = 0) -> Iterator[B]:
    """`map` on a pool, in order, never far ahead of the caller.

    The work must release the GIL to gain anything, and must not call this function itself.
    """
    threads = threads or pl.thread_pool_size()
    pool = _pool(threads, os.getpid())
    running: deque[Future[B]] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Threads are kept, since each builds its own copy of a regex. A forked process has none."""
    return ThreadPoolExecutor(threads)


def no_counts(tally: Tally) -> pl.DataFrame:
    """An empty frame with the columns that this tally gives."""
    return tally.types(tally.chunks(Batch(as_texts([b""])))).clear()


def count_batches(
    batches: Iterable[Batch], tally: Tally, store: CountStore, budget: Budget
) -> None:
    """Add the counts of the batches' types to the store."""
    store.add(no_counts(tally))
    held: list[pl.DataFrame] = []
    size = 0

    def scan_held() -> None:
        chunks = merge_counts(held)
        held.clear()
        slices = chunks.iter_slices(_SLICE)
        for types in in_threads(lambda part: compact(tally.types(part)), slices, budget.threads):
            store.add(types)

    counted = in_threads(lambda batch: (tally.chunks(batch), batch.more), batches, budget.threads)
    for chunks in _documents_once(counted, budget):
        held.append(chunks)
        size += size_of(chunks)
        if size > min(_CHUNKS_AT, budget.size // 2):
            scan_held()
            size = 0
    if held:
        scan_held()


def _documents_once(
    counted: Iterable[tuple[pl.DataFrame, bool]], budget: Budget
) -> Iterator[pl.DataFrame]:
    """Where documents are counted, one that came in parts counts once for each of its types."""
    document = None
    for counts, more in counted:
        if "documents" not in counts.columns or not (more or document):
            yield counts
            continue
        document = document or CountStore(budget)
        document.add(counts)
        if not more:
            for part in document.parts():
                yield part.with_columns(documents=pl.lit(1, pl.UInt64))
            document = None
