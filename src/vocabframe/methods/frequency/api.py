"""Vocabularies by frequency: `build`, `count` and `token_records`."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import polars as pl

from vocabframe import scan
from vocabframe.artifacts import Counts, Vocabulary
from vocabframe.artifacts.merging import differences
from vocabframe.artifacts.outputs import Output, files_named
from vocabframe.artifacts.result import saved
from vocabframe.config import (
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
from vocabframe.counted import Counted, CountKind
from vocabframe.counting import AnyCounts, count_corpus, count_token_records
from vocabframe.display import plural, quote
from vocabframe.engine import Tally
from vocabframe.engine.scanning import ScanTally
from vocabframe.errors import ConfigError, notify
from vocabframe.methods import as_vocabulary, method_of
from vocabframe.methods.frequency.choosing import from_counts
from vocabframe.methods.frequency.method import Frequency
from vocabframe.mixing import add_counts, count_sources, is_mix
from vocabframe.subword.pretokens import PretokenTally
from vocabframe.subword.splits import Split
from vocabframe.validation import check_known, check_switch


def build(
    source: CorpusSource | None = None,
    *,
    records: StrPath | pl.DataFrame | pl.LazyFrame | None = None,
    counts: AnyCounts | None = None,
    extend: Vocabulary | StrPath | None = None,
    weights: str | Sequence[float | str] | None = None,
    balance: float | None = None,
    config: StrPath | None = None,
    out: StrPath | None = None,
    force: bool = False,
    **options: Unpack[BuildOptions],
) -> Vocabulary:
    """Build a vocabulary from one of: a corpus, token `records`, or `counts` made earlier.

    `config` is a TOML file, which the keywords override. `extend` keeps an earlier vocabulary's
    IDs, and its scanner and reserved strings. `weights` or `balance` mix the sources or counts.
    """
    settings = _settings(config, options, BuildOptions)
    settings |= given({"weights": weights, "balance": balance})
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
    output = Output.folder(out, force, inputs=files_named(config, records))
    output.check()

    if counts is not None:
        counted = _merged(counts, settings, documents, output)
    elif records is not None:
        counted = _of_records(records, settings, documents)
    else:
        tally = ScanTally(ScanConfig.pick(settings), documents)
        if parent is not None and (made := Frequency(parent).counted).kind is CountKind.SCANNED:
            _check_scanner(made, tally.counted.rules, "The vocabulary to extend")
        counted = count_sources(source, tally, settings, output)
    vocabulary = from_counts(counted, choice, parent)
    _tell(vocabulary, parent)
    return saved(vocabulary, output)


def count(
    source: CorpusSource | None = None,
    *,
    documents: bool | None = None,
    split: str | None = None,
    digits: int | None = None,
    config: StrPath | None = None,
    out: StrPath | None = None,
    **options: Unpack[ScanOptions],
) -> Counts:
    """Count every type in a corpus, and with `documents` the documents that hold each.

    With `split` or `digits` the types are pre-tokens, from which `bpe` and `harris` learn.
    """
    settings = _settings(config, options, ScanOptions) | given({"documents": documents})
    tally: Tally = ScanTally(ScanConfig.pick(settings), _wants_documents(settings))
    if split is not None or digits is not None:
        if changes := differences(ScanConfig().as_json(), tally.counted.as_json()):
            raise ConfigError(f"Pre-tokens take no scanner settings ({changes}). Leave them out.")
        tally = PretokenTally(Split.pick({"split": split, "digits": digits}))
    output = Output.file(out, renews=True, inputs=files_named(config))
    counts = count_corpus(source, tally, settings, output)
    if out is not None:
        counts.save(out)
    return counts


def token_records(
    source: CorpusSource | None = None, **options: Unpack[ScanOptions]
) -> pl.DataFrame:
    """Every token of a corpus in manifest order: (document, position, text, kind)."""
    settings = _settings(None, options, ScanOptions)
    if "count_field" in settings:
        raise ConfigError("Token records have a row for each token. Leave out count_field.")
    corpus, config = open_corpus(source, settings), ScanConfig.pick(settings)
    frames = [batch.frame() for batch in corpus.batches(ScanTally(config).cut)]
    corpus.manifest()
    return scan.scan(pl.concat(frames), config) if frames else scan.RECORD_SCHEMA.to_frame()


def _settings(config: StrPath | None, options: Mapping[str, Any], known: type) -> dict[str, Any]:
    check_known(options, known.__annotations__)
    settings, options = {} if config is None else read_config(config), given(options)
    if "scanner" in options or "pattern" in options:  # either one overrides both
        settings = {k: v for k, v in settings.items() if k not in ("scanner", "pattern")}
    return settings | options


def _wants_documents(settings: Mapping[str, Any]) -> bool:
    check_switch("documents", settings.get("documents", False))
    return settings.get("documents", False) or VocabularyConfig.pick(settings).needs_documents


def _merged(counts: AnyCounts, settings: Mapping[str, Any], documents: bool, out: Output) -> Counts:
    def check(part: Counts, name: str) -> None:
        out.check(part._inputs)
        if part._counted.kind not in (CountKind.SCANNED, CountKind.RECORDS):
            raise ConfigError(f"{name} is of pre-tokens or subwords. Count without --split.")
        if documents and not part._counted.documents:
            raise ConfigError(f"{name} has no document counts. Count again with --documents.")
        _check_scanner(part._counted, settings, name)

    return add_counts(counts, settings, check)


def _of_records(records: Any, settings: Mapping[str, Any], documents: bool) -> Counts:
    config = ScanConfig.pick(settings)
    if (
        config != ScanConfig(drop_kind=config.drop_kind)
        or ReadConfig.pick(settings) != ReadConfig()
        or is_mix(settings)
    ):
        raise ConfigError(
            "Token records are counted as they stand, so of the options for reading, scanning and "
            "mixing only --drop-kind applies. Leave the others out."
        )
    return count_token_records(records, config.drop_kind, documents, RunConfig.pick(settings))


def _check_scanner(counted: Counted, settings: Mapping[str, Any], name: str) -> None:
    """Records were counted as they stood, which no option but `drop_kind` can have changed."""
    rules = dict(counted.rules)
    if counted.kind is CountKind.RECORDS:
        del rules["scanner"]
    made, asked = (ScanConfig.pick(side).as_json() for side in (rules, rules | dict(settings)))
    if changes := differences(made, asked):
        raise ConfigError(
            f"{name} was made under different scanner settings than these ({changes}). "
            "Use the same settings for both."
        )


def _inherited(parent: Vocabulary) -> dict[str, Any]:
    if not isinstance(method := method_of(parent), Frequency):
        raise ConfigError("Only a vocabulary that `build` made can be extended.")
    config = parent.header["config"]
    scanning = ["drop_kind"] if method.counted.kind is CountKind.RECORDS else ScanConfig.names()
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
