"""Vocabularies by frequency: `build`, `count` and `token_records`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from vocabframe import scan
from vocabframe.corpus import open_corpus
from vocabframe.corpus.manifest import IS_ACCEPTED
from vocabframe.counts.counting import (
    FOR_RECORDS,
    add_counts,
    count_corpus,
    count_token_records,
    parts_of,
)
from vocabframe.counts.counts import Counts, differences, merge, place_of, with_internal
from vocabframe.counts.mixing import is_mix
from vocabframe.engine import Tally
from vocabframe.engine.budget import Budget
from vocabframe.engine.scanning import ScanTally
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place, UsageError, notify
from vocabframe.methods import as_vocabulary, method_of
from vocabframe.methods.frequency.choosing import from_counts, most_entries, without_room
from vocabframe.methods.frequency.method import Frequency
from vocabframe.methods.frequency.settings import (
    check_counts,
    check_scanner,
    refuse_clauses,
    scanning,
    tally_for,
    wants_documents,
)
from vocabframe.result import Vocabulary
from vocabframe.result.result import saved
from vocabframe.settings import GroupConfig, ReadConfig, ScanConfig, VocabularyConfig
from vocabframe.settings.building import BuildJob, CountJob, TokenRecordsJob
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.settings.jobs import takes
from vocabframe.settings.scanning import NO_LIMIT
from vocabframe.show.text import plural, quote
from vocabframe.storage.outputs import Output, files_named
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.splits import USUAL, Split

_UNMIXED = (
    f"Groups are not weighed. Leave out {Flag('by')} and {Flag('by_source', True)}, or mix nothing."
)


@takes(BuildJob)
def build(job: BuildJob) -> Vocabulary:
    """Build a vocabulary from a corpus, `counts` made earlier, or both; or from token `records`.

    `extend` keeps an earlier vocabulary's IDs, and each of its settings that is not given.
    `weights` or `balance` mix the sources or counts. With `ngrams`, `max_size` has no default.
    """
    if isinstance(job.source, Counts) and job.counts is None:
        job = job.replace(source=None, counts=job.source)
    if job.has("source", "manifest", "counts") == job.has("records"):
        raise UsageError(
            f"Give sources (or {Flag('manifest')}), {Flag('counts')} or both; "
            f"or else {Flag('records')}."
        )
    parent, is_sized = _parent(job.extend), job.has("max_size")
    job = job if parent is None else _extending(job, parent)
    choice = job.part(VocabularyConfig)
    if job.part(GroupConfig) and is_mix(job):
        raise ConfigError(_UNMIXED)
    output = Output.folder(job.out, job.force, inputs=files_named(*job.files))
    output.check()

    counts = _counted(job, parent, output)
    if not job.has("max_size") and counts.internal.counted.scanning.ngrams:
        choice = replace(choice, max_size=NO_LIMIT)
    Budget.of(job).require_entries(most_entries(counts, choice))
    vocabulary = from_counts(counts, choice, parent)
    for text, times in vocabulary.frame.filter("reserved").remove(count=0)["text", "count"].rows():
        occurs = f"{quote(text)} occurs {plural(times, 'time')} as a token"
        notify("markers", f"the reserved string {occurs}; its count is on the reserved entry")
    is_full = parent is not None and len(parent) == choice.limit
    if (is_full or not is_sized) and (cut := without_room(vocabulary, counts)[0]):
        whose = "" if is_sized else "default " if parent is None else "inherited "
        notify(
            "size_limit",
            f"the {whose}limit of {choice.limit:,} entries left out {plural(cut, 'type')}; "
            f"to keep all, pass {Flag('max_size', NO_LIMIT)}",
        )
    return saved(vocabulary, output)


@takes(CountJob)
def count(job: CountJob) -> Counts:
    """Count every type in a corpus, and with `documents` the documents that hold each.

    With `split` or `digits` the types are pre-tokens, from which `bpe` and `harris` learn.
    """
    tally: Tally = tally_for(job)
    if job.split or job.digits:
        if changes := differences(ScanConfig().as_json(), tally.counted.as_json()):
            raise ConfigError(f"Pre-tokens take no scanner settings ({changes}). Leave them out.")
        tally = PretokenTally(Split(split=job.split or USUAL, digits=job.digits))
    output = Output.file(job.out, is_counts=True, inputs=files_named(*job.files))
    counts = count_corpus(job.source, tally, job, output)
    refuse_clauses(counts, job)
    if job.out is not None:
        counts.save(job.out)
    return counts


@takes(TokenRecordsJob)
def token_records(job: TokenRecordsJob) -> pl.DataFrame:
    """Every token of a corpus in manifest order: (document, position, text, kind).

    `row` adds the row of the source that a token is from, counted from 0 with null rows, which
    `document` passes over. `columns` adds those of the source's columns.
    """
    for name in filter(job.has, ("count_field", "ngrams", "adjacent")):
        raise ConfigError(f"Token records have a row for each token. Leave out {name}.")
    names, row = job.columns, job.row
    for name in {"row", *scan.RECORD_SCHEMA} & {*names}:
        raise ConfigError(f"Token records have a column {name} of their own. Rename the source's.")
    corpus, config = open_corpus(job.source, job, job.manifest), scanning(job)
    corpus.carried = names if row or names else None
    batches = list(corpus.batches(ScanTally(config).cut))
    corpus.manifest()
    frames = [batch.frame() for batch in batches]
    records = scan.scan(pl.concat(frames), config) if frames else scan.RECORD_SCHEMA.to_frame()
    if corpus.carried is None:
        return records
    known = [
        pl.DataFrame(
            {"row": batch.rows}
            | {name: pl.Series(batch.columns[name]) for name in names if batch.columns}
        )
        for batch in batches
        if not batch.more
    ]
    none = pl.DataFrame(schema={"row": pl.UInt64, **dict.fromkeys(names, pl.String)})
    labels = pl.concat(known or [none], how="vertical_relaxed")[records["document"]]
    return records.hstack(labels if row else labels.drop("row"))


def _counted(job: BuildJob, parent: Vocabulary | None, output: Output) -> Counts:
    made = None if parent is None else Frequency(parent).counted
    earlier = made.scanning if made else None

    def check_parent(asked: ScanConfig) -> None:
        if made and made.kind is CountKind.SCANNED:
            check_scanner(made.scanning, asked, "The vocabulary to extend")

    def check(part: Counts, name: str) -> None:
        output.check(part.internal.inputs)
        check_counts(part.internal.counted, job, place_of(name))
        check_parent(part.internal.counted.scanning)
        if part.internal.counted.is_grouped and is_mix(job):
            raise ConfigError(f"{place_of(name)}: {_UNMIXED}")

    if job.records is not None:
        return _of_records(job, scanning(job, earlier, of_records=True))
    if job.counts is None:
        check_parent((tally := tally_for(job, earlier)).config)
        counts = count_corpus(job.source, tally, job, output)
        if parent is None:
            refuse_clauses(counts, job)
        return counts
    if job.source is None and job.manifest is None:
        return add_counts(job.counts, job, check)

    # Earlier counts and new sources, which are counted as those were.
    if is_mix(job):
        raise ConfigError(f"A mix is of sources or of {Flag('counts')}. Count the sources first.")
    parts = parts_of(job.counts, check)
    known = pl.concat(opened().manifest for _, opened in parts).filter(pl.col("bytes") > 0)
    first = parts[0][1]().internal
    alike = _counting_like(job, first.counted, first.read)
    new = count_corpus(job.source, tally_for(alike, first.counted.scanning), alike, output)
    for path in new.manifest.filter(IS_ACCEPTED).join(known, ["path", "sha256"])["path"]:
        raise ConfigError(
            f"{Place(path)} is in the {Flag('counts')} already, and would be counted twice. "
            "Give only the sources that are new."
        )
    total = merge([*parts, ("the new sources", lambda: new)], job)
    return with_internal(total, work=new.internal.work)


def _of_records(job: BuildJob, config: ScanConfig) -> Counts:
    apply = (*FOR_RECORDS, "text_field", "by", "period")
    changed = config.changed().keys() | job.part(ReadConfig).changed().keys()
    if changed - {*apply} or job.by_source or is_mix(job):
        raise ConfigError(
            "Token records are counted as they stand, so of the options for reading, scanning and "
            f"mixing only {', '.join(str(Flag(name)) for name in apply)} apply. Give no others."
        )
    return count_token_records(job.records, config, wants_documents(job), job)


def _parent(extend: Any) -> Vocabulary | None:
    """One that is missing is never taken for a first run, which would move every ID."""
    if isinstance(extend, str | os.PathLike) and not os.path.lexists(extend):
        if extend == "none":
            return None
        raise ArtifactError(
            f"{Place(os.fspath(extend))}: there is no such vocabulary to extend. "
            f"Check the path, or on a first run pass {Flag('extend', 'none')}."
        )
    return None if extend is None else as_vocabulary(extend)


def _counting_like(job: BuildJob, counted: Counted, read: Mapping[str, Any]) -> BuildJob:
    """The job with the document counts, groups and options for reading of earlier counts."""
    has_others = job.has("by", "by_source") and job.by != counted.grouping.by
    groups = GroupConfig() if has_others else counted.grouping
    return job.with_defaults(**{**read, **vars(groups), "documents": counted.documents})


def _extending(job: BuildJob, parent: Vocabulary) -> BuildJob:
    """The job over the parent's settings. Those for scanning follow in `scanning`."""
    if not isinstance(method := method_of(parent), Frequency):
        raise ConfigError("Only a vocabulary that `build` made can be extended.")
    counted, made = method.counted, method.choice
    parts = job.source if job.counts is None else job.counts
    is_alike = (counted.kind is CountKind.RECORDS) == (job.records is not None)
    read = parent.counts.internal.read if parent.counts and is_alike else {}
    job = _counting_like(job, counted, read).with_defaults(**made.as_json())
    if (mix := counted.mix) and not is_mix(job) and isinstance(parts, list | tuple) and parts[1:]:
        weights = mix.weights if mix.balance is None else None
        job = job.with_defaults(weights=weights, balance=mix.balance)
    if job.reserved != made.reserved:
        raise ConfigError("Other reserved strings would move the IDs that stay. Leave them out.")
    if job.room < len(parent):
        raise ConfigError(
            f"max_size {job.room:,} is below the {len(parent):,} entries of the vocabulary to "
            f"extend, which all stay. Pass a larger {Flag('max_size')}."
        )
    return job
