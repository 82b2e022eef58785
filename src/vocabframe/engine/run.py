"""Chooses the way to work through a corpus. Every way gives the same result."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from vocabframe.corpus import Corpus
from vocabframe.engine.budget import Budget
from vocabframe.engine.cuts import Cut
from vocabframe.engine.stages import count_into
from vocabframe.engine.store import CountStore
from vocabframe.engine.tally import Tally
from vocabframe.engine.threads import Advance, Watch, in_threads, turns
from vocabframe.errors import notify
from vocabframe.native import SWITCH, kernel
from vocabframe.settings import ReadConfig, RunConfig, identity
from vocabframe.show.progress import progress

if TYPE_CHECKING:
    from vocabframe.engine.shards import Task

Sharded = Callable[[Corpus, Callable[[int], None]], Iterator[pl.DataFrame]]
_LARGE = 100 * 10**6


def count_types(
    corpus: Corpus, tally: Tally, run: RunConfig, work: dict[str, int], watch: Watch | None = None
) -> Iterator[pl.DataFrame]:
    """(text, count) in frames that share no text.

    Before the first row is out, `corpus.records` is whole, and `work` tells of any shards.
    `watch` is shown every batch, in order.
    """
    task, sharded = _Counting(tally, Budget.of(run)), is_sharded(corpus, run)
    if (corpus.size or 0) > _LARGE and kernel("count") is None and not os.environ.get(SWITCH):
        notify(
            "slow",
            "counting is several times faster with vocabframe's C kernel, which is not built; "
            "install a C compiler and Python's headers, and then vocabframe again",
        )
    with progress(corpus.size, shown=run.progress) as advance:
        if not sharded:
            yield from task.frames(corpus, advance, watch)
            return
        if watch:  # shards that are counted elsewhere, or were earlier, do not pass by here
            for turn in turns(corpus, tally, None):
                watch(turn.batch)
        yield tally.schema.to_frame()
        with sharding(task, corpus.config, run, work) as shards:
            if run.ray is not None:  # which has summed them
                yield from shards(corpus, advance)
                return
            store = CountStore(task.budget)
            for part in shards(corpus, advance):
                store.add(part)
            yield from store.parts()


@dataclass(frozen=True)
class _Counting:
    tally: Tally
    budget: Budget
    in_order = False

    @property
    def settings(self) -> dict[str, Any]:
        return {"tally": self.tally.counted.as_json()}

    @property
    def schema(self) -> pl.Schema:
        return self.tally.schema

    @property
    def cut(self) -> Cut | None:
        """Where documents or runs of tokens are counted, no document may lie in two shards."""
        return None if self.tally.counted.documents or self.tally.crosses_cuts else self.tally.cut

    def frames(
        self, corpus: Corpus, advance: Advance, watch: Watch | None = None
    ) -> Iterator[pl.DataFrame]:
        store = CountStore(self.budget)
        count_into(store, corpus, self.tally, self.budget, advance, watch)
        return store.parts()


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
    task: "Task", config: ReadConfig, run: RunConfig, work: dict[str, int]
) -> Iterator[Sharded]:
    """Holds the work folder and the cluster, and gives `task.frames` by way of shards.

    `work` hears of them.
    """
    # Imported here, so that a plain run does not pay for them.
    from vocabframe.engine.cluster import join_cluster
    from vocabframe.engine.shards import Finished, Job, plan
    from vocabframe.engine.work import WorkDir, behaviour

    def frames(corpus: Corpus, advance: Callable[[int], None]) -> Iterator[pl.DataFrame]:
        planned = plan(corpus.sources, job, cluster.map if cluster else in_threads)
        finished: list[Finished] = []
        sums: Iterable[pl.DataFrame] = ()  # which come last, since their readers need the records
        if cluster and task.in_order:
            yield from cluster.in_order(planned.shards, finished, advance)
        elif cluster:
            sums = cluster.summed(planned.shards, finished, advance)
        else:
            for shard in planned.shards:
                yield from job.frames(shard, finished, advance)
        corpus.records = planned.records(finished)
        for name, amount in {
            "shards": len(finished),
            "reused_shards": sum(reused for *_, reused in finished),
            "counted_bytes": sum(shard.size for shard, _, reused in finished if not reused),
        }.items():
            work[name] = work.get(name, 0) + amount
        yield from sums

    folder = None
    if task.budget.folder is not None:
        settings = {**task.settings, "read": config.as_json(), "with": behaviour()}
        folder = WorkDir(Path(task.budget.folder), identity(settings))
    job = Job(task, config, folder)
    with (
        folder.claim() if folder else nullcontext(),
        nullcontext() if run.ray is None else join_cluster(run.ray, job) as cluster,
    ):
        yield frames
