"""Chooses the way to count a corpus. Every way gives the same counts."""

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

import polars as pl

from vocabframe.corpus import Corpus
from vocabframe.engine.budget import Budget
from vocabframe.engine.stages import count_into
from vocabframe.engine.store import CountStore
from vocabframe.engine.tally import Tally
from vocabframe.engine.threads import Watch, in_threads, turns
from vocabframe.errors import notify
from vocabframe.native import SWITCH, kernel
from vocabframe.settings import RunConfig, identity
from vocabframe.show.progress import progress

_LARGE = 100 * 10**6


def count_types(
    corpus: Corpus, tally: Tally, run: RunConfig, work: dict[str, int], watch: Watch | None = None
) -> Iterator[pl.DataFrame]:
    """(text, count) in frames that share no text.

    By the time the last is out, `corpus.records` is whole, and `work` tells of any shards.
    `watch` is shown every batch, in order.
    """
    budget = Budget.of(run)
    sharded = run.work_dir is not None or run.ray is not None
    if sharded and corpus.size is None:
        notify(
            "unused_option",
            "pipes and documents in memory are counted in one go, not resumed or sent to Ray",
        )
    if (corpus.size or 0) > _LARGE and kernel("count") is None and not os.environ.get(SWITCH):
        notify(
            "slow",
            "counting is several times faster with vocabframe's C kernel, which is not built; "
            "install a C compiler and Python's headers, and then vocabframe again",
        )
    with progress(corpus.size, shown=run.progress) as advance:
        if sharded and corpus.size is not None:
            if watch:  # shards that are counted elsewhere, or were earlier, do not pass by here
                for turn in turns(corpus, tally, None):
                    watch(turn.batch)
            yield tally.schema.to_frame()
            yield from _count_shards(corpus, tally, run, advance, work)
        else:
            store = CountStore(budget)
            count_into(store, corpus, tally, budget, advance, watch)
            yield from store.parts()


def _count_shards(
    corpus: Corpus,
    tally: Tally,
    run: RunConfig,
    advance: Callable[[int], None],
    work: dict[str, int],
) -> Iterator[pl.DataFrame]:
    # Imported here, so that a plain build does not pay for them.
    from vocabframe.engine.cluster import Finished, join_cluster
    from vocabframe.engine.shards import Job, plan
    from vocabframe.engine.work import WorkDir, behaviour

    budget, folder = Budget.of(run), None
    if budget.folder is not None:
        settings = {"tally": tally.counted.as_json(), "read": corpus.config.as_json()}
        folder = WorkDir(Path(budget.folder), identity(settings | {"with": behaviour()}))
    job = Job(tally, corpus.config, budget, folder)
    finished: list[Finished] = []
    with (
        folder.claim() if folder else nullcontext(),
        nullcontext() if run.ray is None else join_cluster(run.ray) as cluster,
    ):
        planned = plan(corpus.sources, job, cluster.map if cluster else in_threads)
        if cluster:
            finished, parts = cluster.count(planned.shards, job, advance)
        else:
            store = CountStore(budget)
            for shard in planned.shards:
                records, counts, reused = job.count(shard, advance)
                finished.append((shard, records, reused))
                for part in counts:
                    store.add(part)
            parts = store.parts()
        corpus.records = planned.records((shard, records) for shard, records, _ in finished)
        work["shards"] = len(finished)
        work["reused_shards"] = sum(reused for *_, reused in finished)
        work["counted_bytes"] = sum(shard.size for shard, _, reused in finished if not reused)
        yield from parts
