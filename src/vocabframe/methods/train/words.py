"""The counted words of a job: those of its corpus, or the counts that it is given."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from vocabframe.corpus import Batch
from vocabframe.counts.counting import AnyCounts, add_counts, count_corpus, parts_of
from vocabframe.counts.counts import Counts, differences, from_ranking, summed
from vocabframe.engine import Tally
from vocabframe.engine.budget import Budget
from vocabframe.engine.chunks import ChunkCounter, in_slices
from vocabframe.errors import ConfigError, Flag
from vocabframe.settings import RunConfig
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.settings.training import SplittingJob, TrainingJob
from vocabframe.storage.outputs import Output
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.splits import Split

_SLICE = 2**21  # bytes


def given_counts(job: TrainingJob) -> AnyCounts | None:
    if job.counts is None and not isinstance(job.source, Counts):
        return None
    if job.manifest is not None or (job.counts is not None and job.source is not None):
        raise ConfigError(f"Give one of: sources (or {Flag('manifest')}), {Flag('counts')}.")
    counts: AnyCounts = job.source if job.counts is None else job.counts
    return counts


def first_counted(job: TrainingJob) -> Counted | None:
    """What the first of the job's counts is of, if it has counts."""
    if (counts := given_counts(job)) is None:
        return None
    (_, opened), *_ = parts_of(counts, lambda *_: None)
    return opened().internal.counted


def split_for(job: SplittingJob, usual: str, kind: type[Split] = Split) -> Split:
    """Counts that are given have their own rule for whatever the job leaves open."""
    if (counted := first_counted(job)) and counted.kind is CountKind.PRETOKENS:
        stored = Split.from_json(counted.rules)
        return kind(split=job.split or stored.split, digits=job.digits or stored.digits)
    return kind(split=job.split or usual, digits=job.digits)


def counted_words(job: TrainingJob, tally: Tally, output: Output) -> Counts:
    if (given := given_counts(job)) is None:
        return count_corpus(job.source, tally, job, output)
    return add_counts(given, job, partial(check_counts, tally.counted, output))


def check_counts(wanted: Counted, output: Output, part: Counts, name: str) -> None:
    output.check(part.internal.inputs)
    if (held := part.internal.counted).kind is not wanted.kind or held.rules != wanted.rules:
        what = "pre-tokens" if wanted.kind is CountKind.PRETOKENS else "this pipeline's words"
        if held.kind is wanted.kind is CountKind.PRETOKENS:
            what += f" as they are asked for now ({differences(held.rules, wanted.rules)})"
        raise ConfigError(
            f"{name} is not of {what}. Give the corpus itself, or counts that were made with the "
            f"same pipeline, {Flag('split')}, {Flag('digits')} and {Flag('superwords')}."
        )


def words_in(phrases: Counts, run: RunConfig) -> Counts:
    """The counts of the pre-tokens within the phrases."""
    tally = PretokenTally(Split.from_json(phrases.settings).words)
    # The phrases are held too, so the words get half of the room.
    run = RunConfig(memory_limit=run.memory_limit and run.memory_limit // 2, work_dir=run.work_dir)
    counter = ChunkCounter(tally.chunking, Budget.of(run).size)

    def chunks(column: str) -> Iterator[pl.DataFrame]:
        for frame in (part for batch in phrases.batches() for part in in_slices(batch, _SLICE)):
            texts = frame["text"].rechunk().to_arrow()
            yield from counter.add(Batch(texts, times=frame[column].to_numpy()))
        yield from counter.drain()

    def types(column: str) -> Iterator[pl.DataFrame]:
        found = (tally.types(part) for frame in chunks(column) for part in in_slices(frame, _SLICE))
        return chain([tally.schema.to_frame()], found)

    frames, zero = types("count"), pl.lit(0, pl.UInt64)
    if mix := phrases.internal.counted.mix:
        weighed = (each.with_columns(count=zero, weighted="count") for each in types("weighted"))
        frames = chain((each.with_columns(weighted=zero) for each in frames), weighed)
    return from_ranking(summed(frames, run), phrases.manifest, replace(tally.counted, mix=mix))
