"""Divides a corpus into shards, which a work folder can keep and a Ray cluster can share."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.corpus import Corpus
from vocabframe.corpus.sources import Source
from vocabframe.corpus.spans import Spans, split
from vocabframe.engine.budget import Budget
from vocabframe.engine.cuts import Cut
from vocabframe.engine.store import sums
from vocabframe.engine.threads import Advance, Mapper, bundles, in_threads
from vocabframe.engine.work import Shard, WorkDir, behaviour, keyed
from vocabframe.errors import notify
from vocabframe.settings import ReadConfig, RunConfig, identity

SPAN = 32 * 2**20  # of a large file
FEW = 256  # up to this many units, each is a shard of its own
_LARGEST = 256 * 2**20

# By the time the last frame is out, the corpus's `records` are whole.
Frames = Callable[[Corpus, Advance], Iterator[pl.DataFrame]]


@dataclass(frozen=True)
class Task:
    """Counting or encoding. It is pickled for Ray's workers."""

    frames: Frames
    schema: pl.Schema
    settings: Mapping[str, Any]  # as JSON, all that decides the frames but the corpus
    cut: Cut | None = None  # where a document may be parted between two shards
    in_order: bool = True  # the frames follow the corpus; else they are counts, to be summed


@dataclass(frozen=True)
class Job:
    """All that a worker needs."""

    task: Task
    config: ReadConfig
    budget: Budget
    folder: WorkDir | None

    def frames(self, shard: Shard, advance: Advance = None) -> Iterator[pl.DataFrame]:
        """After the last of them, the shard has its `records`."""
        if self.folder and shard.kept and (kept := self.folder.read(shard.kept)):
            if advance:
                advance(shard.size)
            yield from kept
            return
        corpus = Corpus(list(shard.units.values()), self.config)
        frames = self.task.frames(corpus, advance)
        if self.folder:
            frames = self.folder.keep(list(shard.units), corpus, frames, self.task.schema)
        yield from frames
        shard.records, shard.kept = corpus.records, None


def is_sharded(corpus: Corpus, run: RunConfig) -> bool:
    """Whether shards are asked for, and can be had."""
    is_asked = run.work_dir is not None or run.ray is not None
    if is_asked and corpus.size is None:
        notify(
            "unused_option",
            "pipes and documents in memory are read in one go, not resumed or sent to Ray",
        )
    return is_asked and corpus.size is not None


@contextmanager
def sharding(
    task: Task, config: ReadConfig, run: RunConfig, work: dict[str, int]
) -> Iterator[Frames]:
    """Holds the work folder and the cluster, and gives `task.frames` by way of shards.

    `work` hears how many there were, and how many an earlier run had finished.
    """
    # Imported here, so that a plain run does not pay for it.
    from vocabframe.engine.cluster import Cluster, connected

    def frames(corpus: Corpus, advance: Advance) -> Iterator[pl.DataFrame]:
        mapper: Mapper = cluster.map if cluster else in_threads
        splits = _split(corpus, task.cut, mapper)
        units = keyed(unit for each in splits for unit in each.units)
        shards = _plan(units, job, mapper)
        if cluster:
            yield from (cluster.in_order if task.in_order else cluster.summed)(shards, advance)
        else:
            found = (frame for shard in shards for frame in job.frames(shard, advance))
            yield from found if task.in_order else sums(found, budget)

        records = {key: r for s in shards for key, r in zip(s.units, s.records, strict=True)}
        in_order = (records[key] for key in units)
        corpus.records = [each.join([next(in_order) for _ in each.units]) for each in splits]
        new = [shard.size for shard in shards if not shard.kept]
        amounts = {"shards": len(shards), "reused_shards": len(shards) - len(new)}
        for name, amount in (amounts | {"counted_bytes": sum(new)}).items():
            work[name] = work.get(name, 0) + amount

    budget, folder = Budget.of(run), None
    with ExitStack() as stack:
        if budget.folder is not None:
            settings = {**task.settings, "read": config.as_json(), "with": behaviour()}
            folder = WorkDir(Path(budget.folder), identity(settings))
            stack.enter_context(folder.claim())
        job = Job(task, config, budget, folder)
        cluster = None if run.ray is None else Cluster(stack.enter_context(connected(run.ray)), job)
        yield frames


def _split(corpus: Corpus, cut: Cut | None, mapper: Mapper) -> list[Spans]:
    """Each source as its units: the spans of a large file, or else itself."""

    def is_large(source: Source) -> bool:
        return (source.size or 0) > 2 * SPAN and not source.ignored

    survey = partial(split, config=corpus.config, cut=cut, size=SPAN)
    surveyed = iter(mapper(survey, filter(is_large, corpus.sources)))
    return [next(surveyed) if is_large(each) else Spans([each]) for each in corpus.sources]


def _plan(units: dict[str, Source], job: Job, mapper: Mapper) -> list[Shard]:
    """The shards that earlier runs kept, and new ones for the other units, in their order."""
    keys, sources, in_order = list(units), list(units.values()), job.task.in_order
    places = {key: at for at, key in enumerate(keys)}
    shards: list[Shard] = []
    done: set[int] = set()
    for shard in job.folder.unchanged(units, mapper) if job.folder else ():
        own = [places[key] for key in shard.units]
        if done.isdisjoint(own) and (not in_order or _unbroken(own) == [own]):
            shards.append(shard)
            done.update(own)
    total = sum(each.size or 0 for each in sources)
    # Small files go together, since a shard has a fixed cost.
    for bundle in bundles(sources, 0 if len(keys) <= FEW else min(total // 64, _LARGEST), done):
        for own in _unbroken(bundle) if in_order else [bundle]:
            shards.append(Shard({keys[at]: sources[at] for at in own}))
    return sorted(shards, key=lambda shard: places[next(iter(shard.units))])


def _unbroken(places: Iterable[int]) -> list[list[int]]:
    """[1, 2, 5] is [1, 2] and [5]."""
    runs = itertools.groupby(enumerate(places), lambda pair: pair[1] - pair[0])
    return [[place for _, place in run] for _, run in runs]
