"""Vocabularies by frequency: `build`, `count` and `token_records`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import polars as pl

from vocabframe import scan
from vocabframe.artifacts import Counts, Vocabulary, load_counts, make_vocabulary
from vocabframe.artifacts.counts import differences, merge
from vocabframe.artifacts.loading import as_vocabulary
from vocabframe.config import (
    SCANNERS,
    BuildOptions,
    ReadConfig,
    RunConfig,
    ScanConfig,
    ScanOptions,
    StrPath,
    VocabularyConfig,
    given,
    read_config,
)
from vocabframe.corpus import CorpusSource, open_corpus
from vocabframe.counting import count_corpus, count_token_records
from vocabframe.display import plural, quote
from vocabframe.engine.scanning import ScanTally
from vocabframe.errors import ConfigError, notify
from vocabframe.validation import check_known, check_switch
from vocabframe.vocabulary import EXTENDED_ORDERING, ORDERING, choose_entries


def build(
    source: CorpusSource | None = None,
    *,
    records: StrPath | pl.DataFrame | pl.LazyFrame | None = None,
    counts: Counts | StrPath | Sequence[Counts | StrPath] | None = None,
    extend: Vocabulary | StrPath | None = None,
    config: StrPath | None = None,
    **options: Unpack[BuildOptions],
) -> Vocabulary:
    """Build a vocabulary from one of: a corpus, token `records`, or `counts` made earlier.

    `config` is a TOML file, which the keywords override. `extend` keeps an earlier vocabulary's
    IDs, and its scanner and reserved strings.
    """
    settings = _settings(config, options, BuildOptions)
    if isinstance(source, Counts) and counts is None:
        source, counts = None, source
    has_corpus = source is not None or "manifest" in settings
    if has_corpus + (records is not None) + (counts is not None) != 1:
        raise ConfigError("Give one of: sources (or --manifest), --records, --counts.")
    parent = None if extend is None else as_vocabulary(extend)
    if parent is not None:
        settings = _inherited(parent) | settings
    choice = VocabularyConfig.pick(settings)
    if parent is not None:
        _check_parent(parent, choice)
    documents = _wants_documents(settings)

    if counts is not None:
        counted = _merged(counts, settings, documents)
    elif records is not None:
        counted = _of_records(records, settings, documents)
    else:
        tally = ScanTally(ScanConfig.pick(settings), documents)
        if parent is not None and parent.header["config"]["scanner"] != "records":
            _check_scanner(parent.header["config"], tally.counted.rules, "The vocabulary to extend")
        counted = count_corpus(open_corpus(source, settings), tally, RunConfig.pick(settings))
    vocabulary = from_counts(counted, choice, parent)
    _tell(vocabulary, parent)
    return vocabulary


def count(
    source: CorpusSource | None = None,
    *,
    documents: bool | None = None,
    config: StrPath | None = None,
    **options: Unpack[ScanOptions],
) -> Counts:
    """Count every type in a corpus, and with `documents` the documents that hold each."""
    settings = _settings(config, options, ScanOptions) | given({"documents": documents})
    tally = ScanTally(ScanConfig.pick(settings), _wants_documents(settings))
    return count_corpus(open_corpus(source, settings), tally, RunConfig.pick(settings))


def token_records(
    source: CorpusSource | None = None, **options: Unpack[ScanOptions]
) -> pl.DataFrame:
    """Every token of a corpus in manifest order: (document, position, text, kind)."""
    settings = _settings(None, options, ScanOptions)
    corpus, config = open_corpus(source, settings), ScanConfig.pick(settings)
    frames = [batch.frame() for batch in corpus.batches(ScanTally(config).cut)]
    corpus.manifest()
    return scan.scan(pl.concat(frames), config) if frames else scan.RECORD_SCHEMA.to_frame()


def from_counts(
    counts: Counts, choice: VocabularyConfig, parent: Vocabulary | None = None
) -> Vocabulary:
    entries = choose_entries(
        counts.batches(),
        choice,
        documents=counts.total_documents,
        parent=None if parent is None else parent.frame,
    )
    config, header = dict(counts.settings) | choice.as_json(), dict[str, Any]()
    if counts.settings.get("documents"):
        header["total_documents"] = counts.total_documents
    if parent is not None:
        config["extend"] = parent.header["vocabulary_id"]
        header["parent"] = {"vocabulary_id": config["extend"], "size": len(parent)}
    return make_vocabulary(
        "frequency",
        entries,
        config=config,
        ordering=ORDERING if parent is None else EXTENDED_ORDERING,
        max_size=choice.max_size,
        counts=counts,
        header=header,
    )


def _settings(config: StrPath | None, options: Mapping[str, Any], known: type) -> dict[str, Any]:
    check_known(options, known.__annotations__)
    settings, options = {} if config is None else read_config(config), given(options)
    if "scanner" in options or "pattern" in options:  # either one overrides both
        settings = {k: v for k, v in settings.items() if k not in ("scanner", "pattern")}
    return settings | options


def _wants_documents(settings: Mapping[str, Any]) -> bool:
    check_switch("documents", settings.get("documents", False))
    return settings.get("documents", False) or VocabularyConfig.pick(settings).needs_documents


def _merged(
    counts: Counts | StrPath | Sequence[Counts | StrPath],
    settings: Mapping[str, Any],
    documents: bool,
) -> Counts:
    items = [counts] if isinstance(counts, Counts | str | os.PathLike) else list(counts)
    if not items:
        raise ConfigError("The list of counts is empty. Give one or more.")
    names = [f"counts {n}" if isinstance(c, Counts) else str(c) for n, c in enumerate(items, 1)]
    parts = [item if isinstance(item, Counts) else load_counts(item) for item in items]
    for part, name in zip(parts, names, strict=True):
        if part.settings.get("scanner") not in (*SCANNERS, "records"):
            raise ConfigError(f"{name} is from Harris or a trim. Use `vocabframe count` instead.")
        if documents and not part.settings.get("documents"):
            raise ConfigError(f"{name} has no document counts. Count again with --documents.")
        if part.settings["scanner"] != "records":
            asked = ScanConfig.pick({**part.settings, **settings}).as_json()
            _check_scanner(part.settings, asked, name)
    return merge(parts, names, RunConfig.pick(settings))


def _of_records(records: Any, settings: Mapping[str, Any], documents: bool) -> Counts:
    config = ScanConfig.pick(settings)
    if (
        config != ScanConfig(drop_kind=config.drop_kind)
        or ReadConfig.pick(settings) != ReadConfig()
    ):
        raise ConfigError(
            "Token records are counted as they stand, so of the options for reading and scanning "
            "only --drop-kind applies. Leave the others out."
        )
    return count_token_records(records, config.drop_kind, documents, RunConfig.pick(settings))


def _check_scanner(made: Mapping[str, Any], asked: Mapping[str, Any], name: str) -> None:
    made, asked = ({key: side.get(key) for key in ScanConfig.names()} for side in (made, asked))
    if changes := differences(made, asked):
        raise ConfigError(
            f"{name} was made under different scanner settings than these ({changes}). "
            "Use the same settings for both."
        )


def _inherited(parent: Vocabulary) -> dict[str, Any]:
    if parent.header["method"] != "frequency":
        raise ConfigError("Only a vocabulary that `build` made can be extended.")
    config = parent.header["config"]
    scanning = ["drop_kind"] if config["scanner"] == "records" else ScanConfig.names()
    return given({name: config.get(name) for name in ["reserved", *scanning]})


def _check_parent(parent: Vocabulary, choice: VocabularyConfig) -> None:
    if list(choice.reserved) != parent.header["config"]["reserved"]:
        raise ConfigError(
            "Other reserved strings would move the IDs of the vocabulary to extend. Leave them out."
        )
    if choice.max_size < len(parent):
        raise ConfigError(
            f"max_size {choice.max_size:,} is below the {len(parent):,} entries of the vocabulary "
            "to extend, which all stay. Pass a larger --max-size."
        )


def _tell(vocabulary: Vocabulary, parent: Vocabulary | None) -> None:
    header, seen = vocabulary.header, vocabulary.frame.filter("reserved", pl.col("count") > 0)
    for text, times in seen.select("text", "count").iter_rows():
        notify(
            f"the reserved string {quote(text)} occurs {plural(times, 'time')} as a token; "
            "its count is on the reserved entry"
        )
    if parent is not None and len(parent) == header["max_size"] and header["excluded_types"]:
        notify("the vocabulary to extend is full, so nothing was added; raise --max-size")
