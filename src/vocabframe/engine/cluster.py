"""Counting on Ray: a task for each shard, then tasks that sum each partition of the types."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
import pyarrow as pa

from vocabframe.corpus.manifest import SourceRecord
from vocabframe.engine.behaviour import behaviour
from vocabframe.engine.connection import connected
from vocabframe.engine.shards import Job, Shard
from vocabframe.engine.store import CountStore, partition
from vocabframe.errors import ConfigError, VocabframeWarning, notify

_WAVE = 256  # shards whose counts are folded into the partitions at a time
_RETRIES = 10
_BYTES_A_PARTITION = 64 * 2**20  # of the corpus
_MOST_PARTITIONS = 1024

Finished = tuple[Shard, list[SourceRecord], bool]


@contextmanager
def join_cluster(address: str) -> Iterator["Cluster"]:
    with connected(address) as ray:
        yield Cluster(ray)


class Cluster:
    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._behaviour = behaviour()
        self._task = ray.remote(max_retries=_RETRIES, scheduling_strategy="SPREAD")(_checked)

    def map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return list(self._ray.get([self._submit(work, item) for item in items]))

    def count(
        self, shards: Sequence[Shard], job: Job, advance: Callable[[int], None]
    ) -> tuple[list[Finished], Iterator[pl.DataFrame]]:
        """The shards' records, and the counts, of which the driver holds a partition at a time."""
        size = sum(shard.size for shard in shards)
        parts = min(max(size // _BYTES_A_PARTITION, 8), _MOST_PARTITIONS)
        shared = self._ray.put(job)
        sums: list[list[Any]] = [[] for _ in range(parts)]
        waiting = {}
        for start in range(0, len(shards), _WAVE):
            for shard in shards[start : start + _WAVE]:
                report, *pieces = self._submit(
                    _count_shard, shared, shard, parts, returns=parts + 1
                )
                waiting[report] = shard
                for inputs, piece in zip(sums, pieces, strict=True):
                    inputs.append(piece)
            sums = [[self._submit(_sum_partition, shared, *inputs)] for inputs in sums]

        finished = []
        while waiting:
            for report in self._ray.wait(list(waiting))[0]:
                records, reused, notices = self._ray.get(report)
                finished.append((waiting.pop(report), records, reused))
                advance(finished[-1][0].size)
                for notice in notices:
                    notify(notice)
        tables = (table for (total,) in sums for table in self._ray.get(total))
        return finished, (pl.DataFrame(table) for table in tables)

    def _submit(self, work: Callable[..., Any], *arguments: Any, returns: int = 1) -> Any:
        task = self._task.options(num_returns=returns, name=work.__name__)
        return task.remote(self._behaviour, work, *arguments)


def _checked(expected: str, work: Callable[..., Any], *arguments: Any) -> Any:
    if behaviour() != expected:
        raise ConfigError(
            "A Ray node has other releases of vocabframe, Polars or tokenizers, or another kind of "
            "processor, and might count differently. Install the same on every node."
        )
    return work(*arguments)


def _count_shard(job: Job, shard: Shard, parts: int) -> list[Any]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", VocabframeWarning)
        records, counts, reused = job.count(shard)
    pieces: list[list[pa.Table]] = [[] for _ in range(parts)]
    for frame in counts:
        for index, piece in partition(frame, parts).items():
            pieces[index].append(piece.to_arrow())
    notices = [str(each.message) for each in caught if each.category is VocabframeWarning]
    return [(records, reused, notices), *pieces]


def _sum_partition(job: Job, *inputs: list[pa.Table]) -> list[pa.Table]:
    store = CountStore(job.budget)
    store.add(job.tally.schema.to_frame())
    for tables in inputs:
        for table in tables:
            store.add(pl.DataFrame(table))
    return [part.to_arrow() for part in store.parts()]
