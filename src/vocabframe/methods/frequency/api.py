"""Vocabularies by frequency: `build`, `count` and `token_records`."""

import os
from collections.abc import Mapping
from typing import Any

import polars as pl

from vocabframe import scan
from vocabframe.corpus import open_corpus
from vocabframe.counts.counting import (
    FOR_RECORDS,
    AnyCounts,
    add_counts,
    count_corpus,
    count_sources,
    count_token_records,
    is_mix,
)
from vocabframe.counts.counts import Counts, differences, place_of
from vocabframe.engine import Tally
from vocabframe.engine.budget import Budget
from vocabframe.engine.scanning import ScanTally
from vocabframe.engine.sequences import scan_tally
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place
from vocabframe.methods import as_vocabulary, method_of
from vocabframe.methods.frequency.choosing import from_counts, most_entries
from vocabframe.methods.frequency.method import Frequency
from vocabframe.methods.frequency.notices import tell
from vocabframe.methods.frequency.settings import (
    check_groups,
    check_scanner,
    tally_for,
    tell_of_unused,
    wants_documents,
    with_stop_words,
)
from vocabframe.result import Vocabulary
from vocabframe.result.result import saved
from vocabframe.settings import (
    GroupConfig,
    ReadConfig,
    RunConfig,
    ScanConfig,
    VocabularyConfig,
    given,
)
from vocabframe.settings.building import BuildJob, CountJob, TokenRecordsJob
from vocabframe.settings.counted import CountKind
from vocabframe.settings.jobs import takes
from vocabframe.storage.outputs import Output, files_named
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.splits import Split

_AS_THEY_STAND = {"scanner": "records"}
_UNMIXED = (
    f"Groups are not weighed. Leave out {Flag('by')} and {Flag('by_source', True)}, or mix nothing."
)


@takes(BuildJob)
def build(job: BuildJob) -> Vocabulary:
    """Build a vocabulary from one of: a corpus, token `records`, or `counts` made earlier.

    `extend` keeps an earlier vocabulary's IDs, and its scanner and reserved strings. `weights` or
    `balance` mix the sources or counts.
    """
    settings, source, counts, records = job.given, job.source, job.counts, job.records
    if isinstance(source, Counts) and counts is None:
        source, counts = None, source
    has_corpus = source is not None or "manifest" in settings
    if has_corpus + (records is not None) + (counts is not None) != 1:
        others = f"{Flag('records')}, {Flag('counts')}"
        raise ConfigError(f"Give one of: sources (or {Flag('manifest')}), {others}.")
    parent = _parent(job.extend)
    inherited = {} if parent is None else _inherited(parent)
    if counts is None:  # else they are prepared as the counts' text was
        settings = with_stop_words(settings, inherited if records is None else _AS_THEY_STAND)
    settings = inherited | settings
    choice = VocabularyConfig.pick(settings)
    if parent is not None:
        _check_parent(parent, choice)
    documents, grouping = wants_documents(settings), GroupConfig.pick(settings)
    if grouping and is_mix(settings):
        raise ConfigError(_UNMIXED)
    output = Output.folder(job.out, job.force, inputs=files_named(*job.files))
    output.check()

    if counts is not None:
        counted = _merged(counts, settings, documents, output)
    elif records is not None:
        counted = _of_records(records, settings, documents)
    else:
        tally = scan_tally(ScanConfig.pick(settings), documents, grouping)
        if parent is not None and (made := Frequency(parent).counted).kind is CountKind.SCANNED:
            check_scanner(made, tally.counted.rules, "The vocabulary to extend")
        counted = count_sources(source, tally, settings, output)
    Budget.of(RunConfig.pick(settings)).require_entries(most_entries(counted, choice))
    tell_of_unused({**counted.settings, **settings})
    vocabulary = from_counts(counted, choice, parent)
    tell(vocabulary, counted, parent, settings)
    return saved(vocabulary, output)


@takes(CountJob)
def count(job: CountJob) -> Counts:
    """Count every type in a corpus, and with `documents` the documents that hold each.

    With `split` or `digits` the types are pre-tokens, from which `bpe` and `harris` learn.
    """
    settings = job.given
    tally: Tally = tally_for(settings)
    if settings.keys() & Split.options:
        if changes := differences(ScanConfig().as_json(), tally.counted.as_json()):
            raise ConfigError(f"Pre-tokens take no scanner settings ({changes}). Leave them out.")
        tally = PretokenTally(Split.pick(settings))
    output = Output.file(job.out, is_counts=True, inputs=files_named(*job.files))
    counts = count_corpus(job.source, tally, settings, output)
    if job.out is not None:
        counts.save(job.out)
    return counts


@takes(TokenRecordsJob)
def token_records(job: TokenRecordsJob) -> pl.DataFrame:
    """Every token of a corpus in manifest order: (document, position, text, kind).

    `row` adds the row of the source that a token is from, counted from 0 with null rows, which
    `document` passes over. `columns` adds those of the source's columns.
    """
    settings = with_stop_words(job.given, {})
    for name in {"count_field", "ngrams", "adjacent"} & settings.keys():
        raise ConfigError(f"Token records have a row for each token. Leave out {name}.")
    names, row = job.columns, job.row
    for name in {"row", *scan.RECORD_SCHEMA} & {*names}:
        raise ConfigError(f"Token records have a column {name} of their own. Rename the source's.")
    corpus, config = open_corpus(job.source, settings), ScanConfig.pick(settings)
    corpus.carried = names if row or names else None
    batches = list(corpus.batches(ScanTally(config).cut))
    corpus.manifest()
    frames = [batch.frame() for batch in batches]
    records = scan.scan(pl.concat(frames), config) if frames else scan.RECORD_SCHEMA.to_frame()
    if corpus.carried is None:
        return records
    known = [batch.labels for batch in batches if batch.labels is not None and not batch.more]
    none = pl.DataFrame(schema={"row": pl.UInt64, **dict.fromkeys(names, pl.String)})
    labels = pl.concat(known or [none], how="vertical_relaxed")[records["document"]]
    return records.hstack(labels if row else labels.drop("row"))


def _merged(counts: AnyCounts, settings: Mapping[str, Any], documents: bool, out: Output) -> Counts:
    def check(part: Counts, name: str) -> None:
        out.check(part.internal.inputs)
        counted, place = part.internal.counted, place_of(name)
        if counted.kind not in (CountKind.SCANNED, CountKind.RECORDS):
            problem = " is of pre-tokens or subwords. Count without "
            raise ConfigError(f"{place}{problem}{Flag('split')}.")
        if documents and not counted.documents:
            problem = " has no document counts. Count again with "
            raise ConfigError(f"{place}{problem}{Flag('documents', True)}.")
        if counted.is_grouped and is_mix(settings):
            raise ConfigError(f"{place}: {_UNMIXED}")
        check_scanner(counted, with_stop_words(settings, counted.rules), place)
        check_groups(counted, settings, place)

    return add_counts(counts, settings, check)


def _of_records(records: Any, settings: Mapping[str, Any], documents: bool) -> Counts:
    rest = {
        n: v for n, v in settings.items() if n not in (*FOR_RECORDS, "text_field", "by", "period")
    }
    if (
        (ScanConfig.pick(rest), ReadConfig.pick(rest)) != (ScanConfig(), ReadConfig())
        or GroupConfig.pick(rest)
        or is_mix(rest)
    ):
        flags = ", ".join(str(Flag(name)) for name in (*FOR_RECORDS, "text_field", "by"))
        raise ConfigError(
            "Token records are counted as they stand, so of the options for reading, scanning "
            f"and mixing only {flags} and {Flag('period')} apply. Leave the others out."
        )
    return count_token_records(records, settings, documents)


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


def _inherited(parent: Vocabulary) -> dict[str, Any]:
    if not isinstance(method := method_of(parent), Frequency):
        raise ConfigError("Only a vocabulary that `build` made can be extended.")
    config = parent.header["config"]
    scanning = FOR_RECORDS if method.counted.kind is CountKind.RECORDS else ScanConfig.names()
    return given({name: config.get(name) for name in ["reserved", *scanning]})


def _check_parent(parent: Vocabulary, choice: VocabularyConfig) -> None:
    if list(choice.reserved) != parent.header["config"]["reserved"]:
        raise ConfigError(
            "Other reserved strings would move the IDs of the vocabulary to extend. Leave them out."
        )
    if choice.room < len(parent):
        raise ConfigError(
            f"max_size {choice.room:,} is below the {len(parent):,} entries of the vocabulary to "
            f"extend, which all stay. Pass a larger {Flag('max_size')}."
        )
