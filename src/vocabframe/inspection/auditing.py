"""`audit`: how well a vocabulary or a tokenizer fits a corpus, and how much of it is wasted."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Unpack

import polars as pl

from vocabframe.artifacts.outputs import check_work_dir
from vocabframe.codec import Codec
from vocabframe.coding.opening import AnyTokenizer, Opened, open_tokenizer
from vocabframe.config import CorpusOptions, RunConfig
from vocabframe.corpus import Corpus, CorpusSource, open_corpus
from vocabframe.corpus.manifest import IS_ACCEPTED, corpus_id
from vocabframe.inspection.audit_text import audit_text
from vocabframe.inspection.gates import Gates
from vocabframe.inspection.ratios import ratio
from vocabframe.inspection.usage import POWERS, RENYI_ORDER, SUMS, Usage, measure
from vocabframe.scripts import COMMON
from vocabframe.validation import check_known, check_whole

_RATIOS = {
    "unused_share": ("unused_entries", "ordinary_entries"),
    "rare_share": ("rare_entries", "ordinary_entries"),
    "unknown_rate": ("unknown_tokens", "tokens"),
    "word_unknown_rate": ("unknown_word_tokens", "word_tokens"),
    "byte_fallback_rate": ("fallback_tokens", "tokens"),
    "single_byte_rate": ("single_byte_tokens", "tokens"),
    "bytes_per_token": ("bytes", "tokens"),
    "tokens_per_word": ("tokens", "words"),
}
_TOTALS = (
    *("bytes", "words", "tokens", "unknown_tokens"),
    *("ordinary_entries", "unused_entries", "rare_entries"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Shares and rates are fractions, and None where there is nothing to divide by."""

    corpus_id: str
    size: int
    bytes: int
    words: int
    tokens: int
    unknown_tokens: int
    ordinary_entries: int
    unused_entries: int
    rare_entries: int
    unused_share: float | None
    rare_share: float | None
    unknown_rate: float
    word_unknown_rate: float | None
    byte_fallback_rate: float
    single_byte_rate: float
    bytes_per_token: float
    tokens_per_word: float | None
    rare_below: int
    missing_types: int
    dim: int | None
    embedding_parameters: int | None
    unused_parameters: int | None
    rare_parameters: int | None
    failures: tuple[str, ...]  # the limits that were passed, a sentence each
    missing: pl.DataFrame  # text, count
    by_source: pl.DataFrame
    by_script: pl.DataFrame
    entries: pl.DataFrame  # id, text, count, reserved, script
    renyi_efficiency: float | None = None  # which pickles of release 0.1.0 lack

    @property
    def facts(self) -> dict[str, Any]:
        """What `--json` prints: every field but `entries`."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "entries"}
        return {k: v.to_dicts() if isinstance(v, pl.DataFrame) else v for k, v in values.items()}

    def __repr__(self) -> str:
        return audit_text(vars(self))


def audit(
    vocabulary: AnyTokenizer,
    source: CorpusSource | None = None,
    *,
    dim: int | None = None,
    rare_below: int = 10,
    max_unused: float | None = None,
    max_unknown: float | None = None,
    max_byte_fallback: float | None = None,
    min_bytes_per_token: float | None = None,
    each_source: bool = False,
    revision: str | None = None,
    **options: Unpack[CorpusOptions],
) -> Audit:
    """Hold a vocabulary, or a Hugging Face tokenizer, against a corpus.

    `dim` prices the waste in embedding parameters. A figure beyond its limit is named in the
    result's `failures`; with `each_source`, that of any one source too.
    """
    check_known(options, CorpusOptions.__annotations__)
    check_whole("rare_below", rare_below, 1)
    if dim is not None:
        check_whole("dim", dim, 1)
    gates = Gates.of(
        each_source,
        max_unused=max_unused,
        max_unknown=max_unknown,
        max_byte_fallback=max_byte_fallback,
        min_bytes_per_token=min_bytes_per_token,
    )
    codec = audited_codec(open_tokenizer(vocabulary, revision))
    corpus, run = open_corpus(source, options), RunConfig.pick(options)
    check_work_dir(run.work_dir, source, corpus.sources)
    found = audit_corpus(codec, corpus, run, dim=dim, rare_below=rare_below)
    return replace(found, failures=gates.failures(vars(found), found.by_source))


def audited_codec(opened: Opened) -> Codec:
    """A foreign tokenizer reads special tokens' spellings as its own library does."""
    return opened.allowing_special if opened.vocabulary is None else opened.codec


def audit_corpus(
    codec: Codec,
    corpus: Corpus,
    run: RunConfig,
    *,
    dim: int | None = None,
    rare_below: int = 10,
    name: str = "The corpus",
) -> Audit:
    usage = measure(corpus, codec, rare_below, run, name)
    manifest = corpus.manifest()
    entries = codec.entries.select("id", "text", "reserved", "script").join(
        usage.counts, on="id", how="left", maintain_order="left"
    )
    entries = entries.select("id", "text", pl.col("count").fill_null(0), "reserved", "script")
    by_script = _by_script(usage, entries, rare_below)
    totals = _figures(by_script.drop("script").sum()).row(0, named=True)
    sources = _by_source(usage, manifest, totals["ordinary_entries"])
    whole = usage.counts.select(POWERS, tokens=pl.sum("count"))
    return Audit(
        corpus_id=corpus_id(manifest),
        size=len(entries),
        **totals,
        renyi_efficiency=_renyi(whole, len(entries)).item(),
        rare_below=rare_below,
        missing_types=usage.missing_types,
        dim=dim,
        embedding_parameters=dim and dim * len(entries),
        unused_parameters=dim and dim * totals["unused_entries"],
        rare_parameters=dim and dim * totals["rare_entries"],
        failures=(),
        missing=usage.missing,
        by_source=_figures(sources, "path").with_columns(_renyi(sources, len(entries))),
        by_script=_figures(by_script, "script").with_columns(
            pl.when(pl.col("script") != COMMON).then("tokens_per_word")  # it has next to no words
        ),
        entries=entries,
    )


def _by_script(usage: Usage, entries: pl.DataFrame, rare_below: int) -> pl.DataFrame:
    count = pl.col("count")
    held = entries.filter(~pl.col("reserved")).group_by("script")
    waste = held.agg(
        ordinary_entries=pl.len(),
        unused_entries=(count == 0).sum(),
        rare_entries=count.is_between(1, rare_below - 1).sum(),
    )
    return (
        usage.sums.group_by("script")
        .agg(pl.col(SUMS).sum())
        .join(waste, on="script", how="full", coalesce=True)
        .with_columns(pl.exclude("script").fill_null(0).cast(pl.Int64))
        .filter(pl.any_horizontal(pl.exclude("script") > 0))
        .sort("tokens", "ordinary_entries", "script", descending=[True, True, False])
    )


def _by_source(usage: Usage, manifest: pl.DataFrame, ordinary: int) -> pl.DataFrame:
    sums = usage.sums.group_by("source").agg(pl.col(SUMS).sum())
    return (
        manifest.with_row_index("source")
        .filter(IS_ACCEPTED)
        .select("source", "path", ordinary_entries=pl.lit(ordinary, pl.Int64))
        .join(sums, on="source", how="left", maintain_order="left")
        .join(usage.used, on="source", how="left", maintain_order="left")
        .fill_null(0)
        .with_columns(pl.col(SUMS).cast(pl.Int64))
        .with_columns(unused_entries=ordinary - pl.col("used_entries"))
    )


def _renyi(sums: pl.DataFrame, size: int) -> pl.Series:
    """From (tokens, powers): the Rényi entropy, as a share of that of `size` equal entries."""
    tokens = pl.col("tokens").cast(pl.Float64)
    entropy = (RENYI_ORDER * tokens.log() - pl.col("powers").log()) / (RENYI_ORDER - 1)
    # Rounded, since the order in which floats are summed differs from run to run.
    share = (entropy / math.log(max(size, 2))).round(10).abs()
    return sums.select(renyi_efficiency=pl.when(tokens > 0, size > 1).then(share)).to_series()


def _figures(sums: pl.DataFrame, *keys: str) -> pl.DataFrame:
    ratios = {name: ratio(pl.col(part), pl.col(whole)) for name, (part, whole) in _RATIOS.items()}
    return sums.select(*keys, *_TOTALS, **ratios)
