"""Vocabularies by frequency: `build`, `count` and `token_records`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from vocabframe import scan
from vocabframe.corpus import open_corpus
from vocabframe.corpus.manifest import IS_ACCEPTED
from vocabframe.counts.counting import (
    FOR_RECORDS,
    add_counts,
    count_corpus,
    count_sources,
    count_token_records,
    parts_of,
    summed,
)
from vocabframe.counts.counts import (
    Counts,
    NamedCounts,
    differences,
    merge,
    place_of,
    with_internal,
)
from vocabframe.counts.mixing import is_mix
from vocabframe.engine import Tally
from vocabframe.engine.budget import Budget
from vocabframe.engine.scanning import ScanTally
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place
from vocabframe.methods import as_vocabulary, method_of
from vocabframe.methods.frequency.choosing import from_counts, most_entries
from vocabframe.methods.frequency.method import Frequency
from vocabframe.methods.frequency.notices import refuse_clauses, warn_of_entries
from vocabframe.methods.frequency.settings import (
    check_counts,
    check_scanner,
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
    if (_has_corpus(job) or job.counts is not None) == (job.records is not None):
        raise ConfigError(
            f"Give sources (or {Flag('manifest')}), {Flag('counts')} or both; "
            f"or else {Flag('records')}."
        )
    parent, earlier, is_sized = _parent(job.extend), None, "max_size" in job.given
    if parent is not None:
        job, earlier = _extending(job, parent), Frequency(parent).counted
    choice = job.part(VocabularyConfig)
    if job.part(GroupConfig) and is_mix(job):
        raise ConfigError(_UNMIXED)
    output = Output.folder(job.out, job.force, inputs=files_named(*job.files))
    output.check()

    counts = _counted(job, earlier, output)
    if "max_size" not in job.given and counts.internal.counted.scanning.ngrams:
        choice = replace(choice, max_size=NO_LIMIT)
    Budget.of(job).require_entries(most_entries(counts, choice))
    vocabulary = from_counts(counts, choice, parent)
    warn_of_entries(vocabulary, counts, parent, is_sized)
    return saved(vocabulary, output)


@takes(CountJob)
def count(job: CountJob) -> Counts:
    """Count every type in a corpus, and with `documents` the documents that hold each.

    With `split` or `digits` the types are pre-tokens, from which `bpe` and `harris` learn.
    """
    tally: Tally = tally_for(job)
    if job.given.keys() & Split.options:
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
    for name in {"count_field", "ngrams", "adjacent"} & job.given.keys():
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


def _counted(job: BuildJob, parent: Counted | None, output: Output) -> Counts:
    """`parent` is what the vocabulary to extend was counted under."""

    def check_parent(asked: ScanConfig) -> None:
        if parent is not None and parent.kind is CountKind.SCANNED:
            check_scanner(parent.scanning, asked, "The vocabulary to extend")

    def check(part: Counts, name: str) -> None:
        output.check(part.internal.inputs)
        check_counts(part.internal.counted, job, place_of(name))
        check_parent(part.internal.counted.scanning)
        if part.internal.counted.is_grouped and is_mix(job):
            raise ConfigError(f"{place_of(name)}: {_UNMIXED}")

    earlier = parent.scanning if parent else None
    if job.records is not None:
        return _of_records(job, scanning(job, earlier, of_records=True))
    if job.counts is None:
        tally = tally_for(job, earlier)
        check_parent(tally.config)
        counts = count_sources(job.source, tally, job, output)
        if parent is None:
            refuse_clauses(counts, job)
        return counts
    if not _has_corpus(job):
        return add_counts(job.counts, job, check)
    return _added_to(parts_of(job.counts, check), job, output)


def _has_corpus(job: BuildJob) -> bool:
    return job.source is not None or job.manifest is not None


def _added_to(parts: list[NamedCounts], job: BuildJob, output: Output) -> Counts:
    """Earlier counts together with those of the job's sources, which are counted as they were."""
    if is_mix(job):
        raise ConfigError(f"A mix is of sources or of {Flag('counts')}. Count the sources first.")
    known = pl.concat(opened().manifest for _, opened in parts).filter(pl.col("bytes") > 0)
    first = parts[0][1]().internal
    job = _inheriting(job, first.counted, first.read)
    new = count_corpus(job.source, tally_for(job, first.counted.scanning), job, output)
    for path in new.manifest.filter(IS_ACCEPTED).join(known, ["path", "sha256"])["path"]:
        raise ConfigError(
            f"{Place(path)} is in the {Flag('counts')} already, and would be counted twice. "
            "Give only the sources that are new."
        )
    total = merge([*parts, ("the new sources", lambda: new)], partial(summed, run=job))
    return with_internal(total, work=new.internal.work)


def _of_records(job: BuildJob, config: ScanConfig) -> Counts:
    changed = config.changed().keys() | job.part(ReadConfig).changed().keys()
    if changed - {*FOR_RECORDS, "text_field", "by", "period"} or job.by_source or is_mix(job):
        flags = ", ".join(str(Flag(name)) for name in (*FOR_RECORDS, "text_field", "by"))
        raise ConfigError(
            "Token records are counted as they stand, so of the options for reading, scanning "
            f"and mixing only {flags} and {Flag('period')} apply. Leave the others out."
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


def _inheriting(job: BuildJob, counted: Counted, more: Mapping[str, Any]) -> BuildJob:
    """The job over the document counts and groups of an earlier one, and `more` of its options."""
    earlier = {**more, "documents": counted.documents, **counted.grouping.as_json()}
    if job.given.keys() & {"by", "by_source"} and job.by != counted.grouping.by:
        earlier = {name: v for name, v in earlier.items() if name not in GroupConfig.options}
    return job.of(earlier | job.given)


def _extending(job: BuildJob, parent: Vocabulary) -> BuildJob:
    """The job over the parent's settings. Those for scanning follow in `scanning`."""
    if not isinstance(method := method_of(parent), Frequency):
        raise ConfigError("Only a vocabulary that `build` made can be extended.")
    counted, made = method.counted, VocabularyConfig.pick(parent.header["config"])
    earlier, parts = made.as_json(), job.source if job.counts is None else job.counts
    if parent.counts and (counted.kind is CountKind.RECORDS) == (job.records is not None):
        earlier |= parent.counts.internal.read
    if (mix := counted.mix) and not is_mix(job) and isinstance(parts, list | tuple) and parts[1:]:
        earlier |= {"weights": mix.weights} if mix.balance is None else {"balance": mix.balance}
    job = _inheriting(job, counted, earlier)
    if job.reserved != made.reserved:
        raise ConfigError(
            "Other reserved strings would move the IDs of the vocabulary to extend. Leave them out."
        )
    if job.room < len(parent):
        raise ConfigError(
            f"max_size {job.room:,} is below the {len(parent):,} entries of the vocabulary to "
            f"extend, which all stay. Pass a larger {Flag('max_size')}."
        )
    return job
