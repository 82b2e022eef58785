"""`audit`: how well a vocabulary or a tokenizer fits a corpus, and how much of it is wasted."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import polars as pl

from vocabframe.corpus import Corpus, open_corpus
from vocabframe.corpus.groups import natural
from vocabframe.corpus.manifest import IS_ACCEPTED, corpus_id
from vocabframe.encoding.opening import Opened, open_tokenizer
from vocabframe.engine.budget import Budget
from vocabframe.engine.codec import Codec
from vocabframe.engine.threads import Watch
from vocabframe.inspection.figures import ratio
from vocabframe.inspection.keywords import spoken
from vocabframe.inspection.usage import (
    LOSSES,
    POWERS,
    RENYI_ORDER,
    SUMS,
    RunUsageTally,
    Usage,
    UsageTally,
    measure,
)
from vocabframe.settings import GroupConfig, RunConfig
from vocabframe.settings.counted import Counted
from vocabframe.settings.inspecting import AuditJob, Gates
from vocabframe.settings.jobs import takes
from vocabframe.show.tables import number, percent, table
from vocabframe.show.text import byte_size, one_line, plural
from vocabframe.storage.outputs import check_work_dir
from vocabframe.text.scripts import COMMON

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
_FIGURES = {
    "max_unused": "unused_share",
    "max_unknown": "unknown_rate",
    "max_lost": "lost_share",
    "max_byte_fallback": "byte_fallback_rate",
    "min_bytes_per_token": "bytes_per_token",
}
_ROWS, _GROUPS = 8, 30  # that are printed
_SHOWN = (
    "tokens",
    "unused_share",
    "unknown_rate",
    "byte_fallback_rate",
    "bytes_per_token",
    "tokens_per_word",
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
    renyi_efficiency: float | None
    lost_characters: int
    lost_share: float | None
    rare_below: int
    missing_types: int
    dim: int | None
    embedding_parameters: int | None
    unused_parameters: int | None
    rare_parameters: int | None
    failures: tuple[str, ...]  # the limits that were passed, a sentence each
    missing: pl.DataFrame  # text, count
    by_source: pl.DataFrame
    by_group: pl.DataFrame | None  # with `by`
    by_script: pl.DataFrame
    entries: pl.DataFrame  # id, text, count, reserved, script
    found: pl.DataFrame | None  # path, id, text, count; for a vocabulary of n-grams

    @property
    def facts(self) -> dict[str, Any]:
        """What `--json` prints: every field but `entries`."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "entries"}
        return {k: v.to_dicts() if isinstance(v, pl.DataFrame) else v for k, v in values.items()}

    def __repr__(self) -> str:
        return _audit_text(self) if self.found is None else _overlap_text(self, self.found)


@takes(AuditJob)
def audit(job: AuditJob) -> Audit:
    """Hold a vocabulary, or a Hugging Face tokenizer, against a corpus.

    `dim` prices the waste in embedding parameters. A figure beyond its limit is named in the
    result's `failures`; with `each_source`, that of any one source or group too.
    """
    gates, _ = job.part(Gates), job.part(GroupConfig)  # both check their options
    opened = open_tokenizer(job.vocabulary, job.revision, job.pat_str)
    config = opened.vocabulary.header["config"] if opened.vocabulary else {}
    codec, runs = audited_codec(opened), Counted.from_json(config) if "ngrams" in config else None
    corpus, run = open_corpus(job.source, job, job.manifest), job.part(RunConfig)
    check_work_dir(run.work_dir, job.source, corpus.sources)
    found = audit_corpus(codec, corpus, run, runs=runs, dim=job.dim, rare_below=job.rare_below)
    return replace(found, failures=tuple(_failures(gates, found)))


def audited_codec(opened: Opened) -> Codec:
    """A foreign tokenizer reads special tokens' spellings as its own library does."""
    return opened.allowing_special if opened.vocabulary is None else opened.codec


def audit_corpus(
    codec: Codec,
    corpus: Corpus,
    run: RunConfig,
    *,
    runs: Counted | None = None,
    dim: int | None = None,
    rare_below: int = 10,
    name: str = "The corpus",
    watch: Watch | None = None,
) -> Audit:
    """`runs` is what a vocabulary of n-grams counted."""
    tally = RunUsageTally(codec, runs.scanning) if runs else UsageTally(codec)
    codec.keep_within(Budget.of(run), measuring=True)
    usage = measure(corpus, tally, rare_below, run, name, watch)
    manifest = corpus.manifest()
    entries = codec.entries.select("id", "text", "reserved", "script").join(
        usage.counts, on="id", how="left", maintain_order="left"
    )
    entries = entries.select("id", "text", pl.col("count").fill_null(0), "reserved", "script")
    by_script = _by_script(usage, entries, rare_below)
    totals = _figures(by_script.drop("script").sum()).row(0, named=True)
    parts = partial(_by_part, usage, totals["ordinary_entries"], len(entries))
    sources = manifest.with_row_index("source").filter(IS_ACCEPTED).select("source", "path")
    groups = pl.Series("group", sorted(usage.sums["group"].unique(), key=natural), pl.String)
    whole = usage.counts.select(POWERS, tokens=pl.sum("count"))
    return Audit(
        corpus_id=corpus_id(manifest),
        size=len(entries),
        **totals,
        **_losses(usage.sums.select(pl.col(LOSSES).sum())).row(0, named=True),
        renyi_efficiency=_renyi(whole, len(entries)).item(),
        rare_below=rare_below,
        missing_types=usage.missing_types,
        dim=dim,
        embedding_parameters=dim and dim * len(entries),
        unused_parameters=dim and dim * totals["unused_entries"],
        rare_parameters=dim and dim * totals["rare_entries"],
        failures=(),
        missing=usage.missing,
        by_source=parts(sources),
        by_group=parts(groups.to_frame()) if corpus.config.by else None,
        by_script=_figures(by_script, "script").with_columns(
            pl.when(pl.col("script") != COMMON).then("tokens_per_word")  # it has next to no words
        ),
        entries=entries,
        found=None if usage.found is None else _found(usage.found, sources, entries),
    )


def _found(uses: pl.DataFrame, sources: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    rows = uses.join(sources, on="source").join(entries.select("id", "text"), on="id")
    rows = rows.sort("source", "count", "id", descending=[False, True, False])
    return rows.select("path", "id", "text", "count")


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
        .with_columns(pl.exclude("script").fill_null(0).cast(pl.Int128))
        .filter(pl.any_horizontal(pl.exclude("script") > 0))
        .sort("tokens", "ordinary_entries", "script", descending=[True, True, False])
    )


def _by_part(usage: Usage, ordinary: int, size: int, parts: pl.DataFrame) -> pl.DataFrame:
    """The figures for each of (source, path), or of (group)."""
    key, name = parts.columns[0], parts.columns[-1]
    how: dict[str, Any] = {"how": "left", "nulls_equal": True, "maintain_order": "left"}
    sums = (
        parts.join(usage.sums.group_by(key).agg(pl.col(*SUMS, *LOSSES).sum()), key, **how)
        .join(usage.used[key], key, **how)
        .with_columns(pl.exclude(name).fill_null(0), ordinary_entries=pl.lit(ordinary, pl.Int64))
        .with_columns(unused_entries=ordinary - pl.col("used_entries"))
    )
    return _figures(sums, name).with_columns(_renyi(sums, size), *_losses(sums))


def _renyi(sums: pl.DataFrame, size: int) -> pl.Series:
    """From (tokens, powers): the Rényi entropy, as a share of that of `size` equal entries."""
    tokens = pl.col("tokens").cast(pl.Float64)
    entropy = (RENYI_ORDER * tokens.log() - pl.col("powers").log()) / (RENYI_ORDER - 1)
    # Rounded, since the order in which floats are summed differs from run to run.
    share = (entropy / math.log(max(size, 2))).round(10).abs()
    return sums.select(renyi_efficiency=pl.when(tokens > 0, size > 1).then(share)).to_series()


def _figures(sums: pl.DataFrame, *keys: str) -> pl.DataFrame:
    ratios = {name: ratio(pl.col(part), pl.col(whole)) for name, (part, whole) in _RATIOS.items()}
    return sums.select(*keys, *(_whole(sums[name]) for name in _TOTALS), **ratios)


def _losses(sums: pl.DataFrame) -> pl.DataFrame:
    share = ratio(pl.col("lost_characters"), pl.col("characters"))
    return sums.select(_whole(sums["lost_characters"]), lost_share=share)


def _whole(counts: pl.Series) -> pl.Series:
    """Signed where they fit, so that a difference of two does not wrap round."""
    return counts.cast(pl.UInt64 if (counts.cast(pl.UInt64) >= 2**63).any() else pl.Int64)


def _failures(gates: Gates, audit: Audit) -> Iterator[str]:
    """A sentence for each limit that is passed: by the whole, and then by each source and group."""
    yield from _breaches(gates, vars(audit))
    for parts in (audit.by_source, audit.by_group):
        if gates.each_source and parts is not None and len(parts) > 1:
            for row in parts.filter((pl.col("tokens") > 0) | (pl.col("lost_share") > 0)).to_dicts():
                name = row.get("path") or f"group {one_line(row['group'])}"
                yield from (f"{name}: {failure}" for failure in _breaches(gates, row))


def _breaches(gates: Gates, figures: Mapping[str, Any]) -> Iterator[str]:
    for name, limit in gates.limits.items():
        value, is_floor = figures[_FIGURES[name]], name.startswith("min_")
        if value is not None and (value < limit if is_floor else value > limit):
            side = "below" if is_floor else "above"
            yield f"{_FIGURES[name]} is {value:.6g}, {side} {name} {limit:g}"


def _audit_text(audit: Audit) -> str:
    lines = [
        f"{plural(audit.size, 'entry', 'entries')} against {byte_size(audit.bytes)} of text: "
        f"{plural(audit.tokens, 'token')}, {plural(audit.words, 'word')}.",
        *(f"  {name:<14}{value:>8}  {note}".rstrip() for name, value, note in _headline(audit)),
    ]
    if audit.dim:
        lines.append(
            f"At dimension {audit.dim:,} the embedding has {audit.embedding_parameters:,} "
            f"parameters: {audit.unused_parameters:,} unused, {audit.rare_parameters:,} rare."
        )
    if audit.missing_types:
        lines += ["", f"Commonest of {plural(audit.missing_types, 'missing type')}:"]
        lines += table(audit.missing.head(_ROWS), ["count", "text"])
    lines += ["", "By script:", *_scripts(audit.by_script)]
    fallback = pl.col("byte_fallback_rate").fill_null(0) * pl.col("tokens")
    missed = pl.sum_horizontal("lost_characters", fallback)
    for noun, parts, least in (("source", audit.by_source, 2), ("group", audit.by_group, 1)):
        if parts is not None and len(parts) >= least:
            worst = parts.sort(missed, "tokens", descending=True, maintain_order=True)
            lines += ["", f"By {noun}, those with the most lost text and fallback tokens first:"]
            most = _GROUPS if noun == "group" else _ROWS
            lines += table(worst, [*_SHOWN, "lost_share", parts.columns[0]], most)
    return "\n".join(lines)


def _overlap_text(audit: Audit, found: pl.DataFrame) -> str:
    occur, times = found["id"].n_unique(), audit.tokens - audit.unknown_tokens
    head = (
        f"{occur:,} of {plural(audit.ordinary_entries, 'entry', 'entries')} occur in "
        f"{byte_size(audit.bytes)} of text, as {times:,} of its {plural(audit.tokens, 'run')}."
    )
    sources = found.group_by("path", maintain_order=True).agg(pl.sum("count"), entries=pl.len())
    sources = sources.sort("entries", descending=True, maintain_order=True)
    commonest = found.sort("count", descending=True, maintain_order=True)
    lines = [
        *table(sources, ["entries", "count", "path"], _ROWS),
        "",
        *table(commonest, ["count", "path", "text"], _ROWS, text=("text", spoken)),
    ]
    return "\n".join([head, *(lines if occur else [])])


def _headline(audit: Audit) -> list[tuple[str, str, str]]:
    unused = f"{audit.unused_entries:,} of {audit.ordinary_entries:,} ordinary entries"
    rare = f"{audit.rare_entries:,} more occur fewer than {audit.rare_below:,} times"
    unknown, fallback = "of tokens", "of tokens are a part of a character"
    if audit.word_unknown_rate is not None:
        unknown += f"; {percent(audit.word_unknown_rate)} for words alone"
    if audit.single_byte_rate:
        fallback += f"; {percent(audit.single_byte_rate)} are one byte"
    return [
        ("unused", percent(audit.unused_share), f"{unused} never occur"),
        ("rare", percent(audit.rare_share), rare),
        ("unknown", percent(audit.unknown_rate), unknown),
        ("lost", percent(audit.lost_share), "of non-blank characters are dropped or unk"),
        ("byte fallback", percent(audit.byte_fallback_rate), fallback),
        ("bytes/token", number(audit.bytes_per_token), ""),
        ("tokens/word", number(audit.tokens_per_word), ""),
        ("Rényi", percent(audit.renyi_efficiency), "efficiency: how evenly entries occur"),
    ]


def _scripts(scripts: pl.DataFrame) -> list[str]:
    """Those with the largest share of the tokens or of the entries, so that waste shows too."""
    tokens, entries = pl.col("tokens"), pl.col("ordinary_entries")
    weight = pl.max_horizontal(tokens / tokens.sum(), entries / entries.sum().clip(1))
    ranked = scripts.sort(weight, descending=True, maintain_order=True)
    return table(
        ranked.rename({"ordinary_entries": "entries"}), ["script", "entries", *_SHOWN], _ROWS
    )
