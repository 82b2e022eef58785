"""The pool of threads that all counting shares."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import polars as pl

A = TypeVar("A")
B = TypeVar("B")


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
