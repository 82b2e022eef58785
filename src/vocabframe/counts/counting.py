"""Runs the engine: from a corpus, token records or earlier counts to `Counts`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from vocabframe.corpus import CorpusSource, open_corpus, urls
from vocabframe.corpus.formats.token_records import read_records
from vocabframe.corpus.manifest import SourceRecord, manifest_frame
from vocabframe.corpus.reader import Corpus, warn_unused
from vocabframe.counts import mixing
from vocabframe.counts.counts import (
    Counts,
    NamedCounts,
    from_ranking,
    load_counts,
    merge,
    summed,
    summed_tables,
    with_internal,
)
from vocabframe.counts.dropping import Sieve
from vocabframe.counts.groups import with_totals
from vocabframe.engine.budget import Budget
from vocabframe.engine.holding import rank_held
from vocabframe.engine.ranking import rank_parts
from vocabframe.engine.run import count_types
from vocabframe.engine.sequences import NgramTally
from vocabframe.engine.store import SpillFile, sums
from vocabframe.engine.tally import Tally
from vocabframe.engine.threads import Watch
from vocabframe.errors import ConfigError
from vocabframe.settings import GroupConfig, ReadConfig, RunConfig, ScanConfig, StrPath
from vocabframe.settings.building import MixOptions
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.settings.jobs import ReadingJob
from vocabframe.storage.outputs import Output, check_work_dir, files_named
from vocabframe.text.ngrams import width, with_runs
from vocabframe.vocabulary import merge_counts

AnyCounts = Counts | StrPath | Sequence[Counts | StrPath]

FOR_RECORDS = ("drop_kind", "stop_words", "ngrams", "adjacent")  # of the settings for scanning
_DEFAULTS = ReadingJob.of({})
_ONE = pl.lit(1, pl.UInt64)


def count_corpus(
    source: CorpusSource | None,
    tally: Tally,
    job: ReadingJob = _DEFAULTS,
    output: Output | None = None,
    watch: Watch | None = None,
) -> Counts:
    """Count a corpus, or with an option for mixing, a mix of its sources.

    An `output` that would harm anything is refused first.
    """
    if not mixing.is_mix(mix := job.part(MixOptions)):
        (corpus,) = _opened([source], job, output)
        return _count(corpus, tally, job, watch)
    if job.manifest is not None:
        raise ConfigError("A manifest is not mixed. Name the sources, or mix counts files.")
    sources = list(source) if isinstance(source, list | tuple) else [source]
    mixing.asked_weights(mix, len(sources))
    return mixing.mix(counted_apart(sources, tally, job, output, watch), mix, job)


def counted_apart(
    sources: Sequence[Any],
    tally: Tally,
    job: ReadingJob,
    output: Output | None,
    watch: Watch | None = None,
) -> list[NamedCounts]:
    """Each source's own counts, which wait on disk."""
    corpora = [replace(each, is_part=True) for each in _opened(sources, job, output)]
    spill = SpillFile(Budget.of(job).folder)

    def set_aside(corpus: Corpus) -> Callable[[], Counts]:
        counts = _count(corpus, tally, job, watch)
        places = [spill.write(frame) for frame in counts.batches()]
        return partial(replace, with_internal(counts, ranking=lambda: map(spill.read, places)))

    names = [_name(each) or f"source {number}" for number, each in enumerate(sources, 1)]
    parts = list(zip(names, map(set_aside, corpora), strict=True))
    warn_unused(corpora)
    return parts


def _opened(sources: Sequence[Any], job: ReadingJob, output: Output | None) -> list[Corpus]:
    """All at once, so that a fault in the last is found before the first is counted."""
    corpora = [open_corpus(each, job, job.manifest) for each in sources]
    files = [file for corpus in corpora for file in corpus.sources]
    check_work_dir(job.work_dir, files)
    if output is not None:
        output.check([*files, *files_named(job.manifest)])
    return corpora


def _count(corpus: Corpus, tally: Tally, job: ReadingJob, watch: Watch | None) -> Counts:
    run, sieve = job.part(RunConfig), Sieve(tally.counted.scanning)
    work, ranking = dict[str, int](), None

    def with_kinds(rows: pl.DataFrame) -> pl.DataFrame:
        columns = ["^(form|group)$", "text", tally.kind().alias("kind"), "count", "^documents$"]
        return rows.lazy().select(columns).collect()

    if isinstance(tally, NgramTally):
        ranking = rank_held(corpus, tally, run, lambda rows: sieve.kept(with_kinds(rows)))
    if ranking is None:
        parts = map(with_kinds, count_types(corpus, tally, run, work, watch))
        ranking = rank_parts(map(with_totals, map(sieve.types, parts)), Budget.of(run))
    return from_ranking(
        ranking,
        corpus.manifest(),
        tally.counted,
        dropped=dict(sorted(sieve.dropped.items())),
        tables=summed_tables(sieve.tables),
        read=corpus.config.changed(),
        work=work,
        inputs=(*corpus.sources, *files_named(job.manifest)),
    )


def add_counts(counts: AnyCounts, job: ReadingJob, check: Callable[[Counts, str], None]) -> Counts:
    """Counts or their files as one: their sum, or with an option for mixing, their mix."""
    parts, mix = parts_of(counts, check), job.part(MixOptions)
    return mixing.mix(parts, mix, job) if mixing.is_mix(mix) else merge(parts, job)


def _name(source: object) -> str:
    name = os.fsdecode(source) if isinstance(source, str | os.PathLike) else ""
    return urls.shown(name) if urls.is_url(name) else name


def parts_of(counts: AnyCounts, check: Callable[[Counts, str], None]) -> list[NamedCounts]:
    """Counts or their files, ready to merge. `check` sees each with its name before any is read."""
    items = [counts] if isinstance(counts, Counts | str | os.PathLike) else list(counts)
    if not items:
        raise ConfigError("The list of counts is empty. Give one or more.")

    def opened(item: Counts | StrPath, name: str) -> Counts:
        part = item if isinstance(item, Counts) else load_counts(item)
        check(part, name)
        return part

    names = [f"counts {n}" if isinstance(c, Counts) else str(c) for n, c in enumerate(items, 1)]
    return [(n, partial(opened, c, n)) for c, n in zip(items, names, strict=True)]


def count_token_records(
    records: Any, config: ScanConfig, documents: bool, job: ReadingJob
) -> Counts:
    """Of the `config`, only `FOR_RECORDS` apply, which leave the tokens as they stand."""
    read, record, sieve = job.part(ReadConfig), SourceRecord("<records>"), Sieve(config)
    frames = read_records(records, record, read, documents=documents, in_order=bool(config.ngrams))
    distance = {"distance": width(sieve.why.is_null()).cum_sum()} if config.adjacent else {}
    tokens = (sieve.kept(frame.with_columns(count=_ONE, **distance)) for frame in frames)
    runs = (with_runs(each, config) for each in tokens)
    if documents:  # each pair of a document and a type is summed first, spelled as one text
        pair = pl.concat_str(pl.col("document").str.encode("hex"), "text", separator=" ")
        pairs = (rows.select("^group$", pair.alias("text"), "kind", "count") for rows in runs)
        text = pl.col("text").str.splitn(" ", 2).struct[1]
        counts = (p.with_columns(text=text, documents=_ONE) for p in sums(pairs, Budget.of(job)))
    else:
        counts = (merge_counts([rows.select("^group$", "text", "kind", "count")]) for rows in runs)
    ranking = summed(counts, job)  # by now the sieve and the record are whole
    rules = {name: value for name, value in config.as_json().items() if name in FOR_RECORDS}
    rules = {"scanner": "records", **rules, **job.part(GroupConfig).as_json()}
    return from_ranking(
        ranking,
        manifest_frame([record]),
        Counted(CountKind.RECORDS, rules, documents),
        dropped=dict(sorted(sieve.dropped.items())),
        tables=summed_tables(sieve.tables),
        read=read.changed(),
        inputs=files_named(records),
    )
