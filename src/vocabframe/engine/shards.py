"""Divides a corpus into shards, and does a task on one."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from vocabframe.corpus import Corpus
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.corpus.sources import Source
from vocabframe.corpus.spans import Spans, split
from vocabframe.engine.budget import Budget
from vocabframe.engine.cuts import Cut
from vocabframe.engine.threads import Advance, bundles
from vocabframe.engine.work import WorkDir
from vocabframe.settings import ReadConfig

SPAN = 32 * 2**20  # of a large file
FEW = 256  # up to this many units, each is a shard of its own
_LARGEST = 256 * 2**20


class Mapper(Protocol):
    """`map`, on threads or on a cluster."""

    def __call__(self, work: Callable[[Any], Any], items: Iterable[Any], /) -> Iterable[Any]: ...


class Task(Protocol):
    """Counting or encoding. It is pickled for Ray's workers."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """As JSON, all that decides its frames but the corpus."""

    @property
    def schema(self) -> pl.Schema: ...

    @property
    def cut(self) -> Cut | None:
        """Where a document may be parted between two shards."""

    @property
    def in_order(self) -> bool:
        """Its frames follow the corpus. Else they are counts, to be summed."""

    @property
    def budget(self) -> Budget: ...

    def frames(self, corpus: Corpus, advance: Advance) -> Iterator[pl.DataFrame]:
        """By the time the last is out, `corpus.records` is whole."""


@dataclass(frozen=True)
class Shard:
    indexes: tuple[int, ...]  # of its units among all units
    units: tuple[Source, ...]
    kept: str | None = None  # its file in the work folder, if an earlier run finished it

    @property
    def size(self) -> int:
        return sum(unit.size or 0 for unit in self.units)


# A shard, its units' records, and whether an earlier run did the work.
Finished = tuple[Shard, list[SourceRecord], bool]


@dataclass(frozen=True)
class Job:
    """All that a worker needs."""

    task: Task
    config: ReadConfig
    work: WorkDir | None

    def frames(
        self, shard: Shard, finished: list[Finished], advance: Advance = None
    ) -> Iterator[pl.DataFrame]:
        """After the last of them, the shard is added to `finished`."""
        if self.work and shard.kept and (kept := self.work.read(shard.kept)):
            if advance:
                advance(shard.size)
            yield from kept[1]
            finished.append((shard, kept[0], True))
            return
        corpus = Corpus(shard.units, self.config)
        frames = self.task.frames(corpus, advance)
        yield from self.work.keep(corpus, frames, self.task.schema) if self.work else frames
        finished.append((shard, corpus.records, False))


@dataclass(frozen=True)
class Plan:
    splits: list[Spans]
    shards: list[Shard]

    def records(self, finished: Iterable[Finished]) -> list[SourceRecord]:
        """One record for each source, in manifest order."""
        found = {
            index: record
            for shard, records, _ in finished
            for index, record in zip(shard.indexes, records, strict=True)
        }
        in_order = (found[index] for index in sorted(found))
        return [each.join([next(in_order) for _ in each.units]) for each in self.splits]


def plan(sources: Sequence[Source], job: Job, mapper: Mapper) -> Plan:
    def is_large(source: Source) -> bool:
        return (source.size or 0) > 2 * SPAN and not source.ignored

    def survey(source: Source) -> Spans:
        return split(source, job.config, job.task.cut, SPAN)

    in_order = job.task.in_order
    surveyed = iter(mapper(survey, [source for source in sources if is_large(source)]))
    splits = [next(surveyed) if is_large(source) else Spans([source]) for source in sources]
    units = [unit for each in splits for unit in each.units]

    kept = job.work.reusable(units, mapper, in_order) if job.work else {}
    done = {index for indexes in kept.values() for index in indexes}
    groups: list[tuple[list[int], str | None]] = [(indexes, name) for name, indexes in kept.items()]
    total = sum(unit.size or 0 for unit in units)
    # Small files go together, since a shard has a fixed cost.
    for bundle in bundles(units, 0 if len(units) <= FEW else min(total // 64, _LARGEST), done):
        groups += [(run, None) for run in _unbroken(bundle)] if in_order else [(bundle, None)]
    groups.sort()
    shards = [Shard(tuple(found), tuple(units[i] for i in found), name) for found, name in groups]
    return Plan(splits, shards)


def _unbroken(indexes: list[int]) -> Iterator[list[int]]:
    """[1, 2, 5] is [1, 2] and [5]."""
    for _, run in itertools.groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]):
        yield [index for _, index in run]
