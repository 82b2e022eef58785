"""Counts a stream of batches on every core. Every way of counting comes through here."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import polars as pl

from vocabframe.corpus import Batch
from vocabframe.engine.budget import Budget, size_of
from vocabframe.engine.chunks import count_runs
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


def count_batches(
    batches: Iterable[Batch], tally: Tally, store: CountStore, budget: Budget
) -> None:
    """Add the counts of the batches' types to the store."""
    store.add(tally.schema.to_frame())
    held: list[pl.DataFrame] = []

    def scan_held() -> None:
        slices = merge_counts(held).iter_slices(_SLICE)
        held.clear()
        for types in in_threads(lambda part: compact(tally.types(part)), slices, budget.threads):
            store.add(types)

    def first_stage(batch: Batch) -> tuple[pl.DataFrame, bool, bool]:
        types = tally.at_once(batch)
        is_chunks = types is None
        return count_runs(batch, tally.chunking) if types is None else types, is_chunks, batch.more

    def finished() -> Iterator[tuple[pl.DataFrame, bool]]:
        size = 0
        for counts, is_chunks, more in in_threads(first_stage, batches, budget.threads):
            if not is_chunks:
                yield counts, more
                continue
            held.append(counts)
            size += size_of(counts)
            if size > min(_CHUNKS_AT, budget.size // 2):
                scan_held()
                size = 0

    for types in _documents_once(finished(), budget):
        store.add(types)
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
