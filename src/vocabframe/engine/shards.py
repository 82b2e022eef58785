"""Divides a corpus into shards, and counts one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from vocabframe.corpus import Corpus
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.corpus.sources import Source, together
from vocabframe.corpus.spans import Spans, split
from vocabframe.engine.budget import Budget
from vocabframe.engine.stages import count_into
from vocabframe.engine.store import CountStore
from vocabframe.engine.tally import Tally
from vocabframe.engine.work import WorkDir
from vocabframe.settings import ReadConfig

SPAN = 32 * 2**20  # of a large file
FEW = 256  # up to this many units, each is a shard of its own
_LARGEST = 256 * 2**20


class Mapper(Protocol):
    """`map`, on threads or on a cluster."""

    def __call__(self, work: Callable[[Any], Any], items: Iterable[Any], /) -> Iterable[Any]: ...


@dataclass(frozen=True)
class Shard:
    indexes: tuple[int, ...]  # of its units among all units
    units: tuple[Source, ...]
    kept: str | None = None  # its file in the work folder, if an earlier run finished it

    @property
    def size(self) -> int:
        return sum(unit.size or 0 for unit in self.units)


@dataclass(frozen=True)
class Job:
    """All that a worker needs to count a shard."""

    tally: Tally
    config: ReadConfig
    budget: Budget
    work: WorkDir | None

    def count(
        self, shard: Shard, advance: Callable[[int], None] | None = None
    ) -> tuple[list[SourceRecord], Iterator[pl.DataFrame], bool]:
        """The units' records, their counts, and whether those came from an earlier run."""
        if self.work and shard.kept and (kept := self.work.read(shard.kept)):
            if advance:
                advance(shard.size)
            return *kept, True
        corpus, store = Corpus(shard.units, self.config), CountStore(self.budget)
        count_into(store, corpus, self.tally, self.budget, advance)
        if self.work is None:
            return corpus.records, store.parts(), False
        schema = self.tally.schema.to_frame().to_arrow().schema
        counts = self.work.keep(shard.units, corpus.records, store.parts(), schema)
        return corpus.records, counts, False


@dataclass(frozen=True)
class Plan:
    splits: list[Spans]
    shards: list[Shard]

    def records(self, by_shard: Iterable[tuple[Shard, list[SourceRecord]]]) -> list[SourceRecord]:
        """One record for each source, in manifest order."""
        found = {
            index: record
            for shard, records in by_shard
            for index, record in zip(shard.indexes, records, strict=True)
        }
        in_order = (found[index] for index in sorted(found))
        return [each.join([next(in_order) for _ in each.units]) for each in self.splits]


def plan(sources: Sequence[Source], job: Job, mapper: Mapper) -> Plan:
    def is_large(source: Source) -> bool:
        return (source.size or 0) > 2 * span and not source.ignored

    def survey(source: Source) -> Spans:
        return split(source, job.config, cut, span)

    span = SPAN
    # Where documents or runs of tokens are counted, no document may lie in two shards.
    cut = None if job.tally.counted.documents or job.tally.crosses_cuts else job.tally.cut
    surveyed = iter(mapper(survey, [source for source in sources if is_large(source)]))
    splits = [next(surveyed) if is_large(source) else Spans([source]) for source in sources]
    units = [unit for each in splits for unit in each.units]

    kept = job.work.reusable(units, mapper) if job.work else {}
    done = {index for indexes in kept.values() for index in indexes}
    groups: list[tuple[list[int], str | None]] = [(indexes, name) for name, indexes in kept.items()]
    groups += [(indexes, None) for indexes in _bundle(units, done)]
    shards = [Shard(tuple(found), tuple(units[i] for i in found), name) for found, name in groups]
    return Plan(splits, shards)


def _bundle(units: Sequence[Source], done: set[int]) -> Iterator[list[int]]:
    """Small files go together, since a shard has a fixed cost."""
    total = sum(unit.size or 0 for unit in units)
    target = 0 if len(units) <= FEW else min(total // 64, _LARGEST)
    bundle, size = [], 0
    for run in together(units):
        indexes = [index for index in run if index not in done]
        own = sum(units[index].size or 0 for index in indexes)
        if indexes and own >= target:
            yield indexes
            continue
        bundle += indexes
        size += own
        if bundle and size >= target:
            yield bundle
            bundle, size = [], 0
    if bundle:
        yield bundle
