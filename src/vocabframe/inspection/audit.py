"""`audit`: how well a vocabulary or a tokenizer fits a corpus, and how much of it is wasted."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from vocabframe.corpus import open_corpus
from vocabframe.corpus.groups import natural
from vocabframe.corpus.manifest import IS_ACCEPTED, corpus_id
from vocabframe.encoding.opening import Opened, open_tokenizer
from vocabframe.engine.codec import Codec
from vocabframe.inspection.figures import ratio
from vocabframe.inspection.keywords import spoken
from vocabframe.settings import GroupConfig, RunConfig
from vocabframe.settings.counted import Counted
from vocabframe.settings.inspecting import AuditJob, Gates
from vocabframe.settings.jobs import takes
from vocabframe.show.tables import number, percent, table
from vocabframe.show.text import byte_size, one_line, plural
from vocabframe.storage.outputs import check_work_dir
from vocabframe.text.scripts import COMMON
from vocabframe.tokenizer.usage import RENYI_ORDER, RunUsageTally, Usage, UsageTally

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
_COLUMNS: tuple[str | pl.Expr, ...] = (
    *("bytes", "words", "tokens", "unknown_tokens"),
    *("ordinary_entries", "unused_entries", "rare_entries"),
    *(ratio(pl.col(part), pl.col(whole)).alias(name) for name, (part, whole) in _RATIOS.items()),
)
_GATED = {
    "max_unused": "unused_share",
    "max_unknown": "unknown_rate",
    "max_lost": "lost_share",
    "max_byte_fallback": "byte_fallback_rate",
    "min_bytes_per_token": "bytes_per_token",
}
_ROWS, _GROUPS = 8, 30  # that are printed
_SHOWN = (
    *("tokens", "unused_share", "unknown_rate", "byte_fallback_rate"),
    *("bytes_per_token", "tokens_per_word"),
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
    codec, dim = audited_codec(opened), job.dim
    corpus, run = open_corpus(job.source, job, job.manifest), job.part(RunConfig)
    check_work_dir(run.work_dir, corpus.sources)
    runs = Counted.from_json(config).scanning if "ngrams" in config else None
    tally = RunUsageTally(codec, runs) if runs else UsageTally(codec)
    usage = Usage(corpus, tally, run, "The corpus", rare_below=job.rare_below)

    entries = usage.entries.join(usage.counts, on="id", how="left", maintain_order="left")
    entries = entries.select("id", "text", pl.col("count").fill_null(0), "reserved", "script")
    totals = figures(usage, "corpus").drop("corpus").row(0, named=True)
    by_source = narrowed(figures(usage, "path"))
    by_group = narrowed(figures(usage, "group")) if corpus.config.by else None
    return Audit(
        corpus_id=corpus_id(usage.manifest),
        size=len(entries),
        **totals,
        rare_below=job.rare_below,
        missing_types=usage.missing_types,
        dim=dim,
        embedding_parameters=dim and dim * len(entries),
        unused_parameters=dim and dim * totals["unused_entries"],
        rare_parameters=dim and dim * totals["rare_entries"],
        failures=(*_breaches(gates, totals), *_in_parts(gates, by_source, by_group)),
        missing=usage.missing,
        by_source=by_source,
        by_group=by_group,
        by_script=narrowed(_by_script(usage, entries, job.rare_below)),
        entries=entries,
        found=_found(usage, by_source, entries) if runs else None,
    )


def audited_codec(opened: Opened) -> Codec:
    """A foreign tokenizer reads special tokens' spellings as its own library does."""
    return opened.allowing_special if opened.vocabulary is None else opened.codec


def figures(usage: Usage, key: str) -> pl.DataFrame:
    """A row for the "corpus", or for each "path" or "group"."""
    sums, size = usage.by(key), len(usage.entries)
    if key == "path":  # an empty file has a row too
        names = usage.manifest.filter(IS_ACCEPTED)[key].unique(maintain_order=True)
    else:
        names = pl.Series(key, sorted(sums[key], key=natural), pl.String)
    ordinary = pl.lit(len(usage.entries.filter(reserved=False)), pl.Int128)
    sums = (
        names.to_frame()
        .join(sums, key, "left", nulls_equal=True, maintain_order="left")
        .with_columns(pl.exclude(key).fill_null(0), ordinary_entries=ordinary)
        .with_columns(unused_entries=ordinary - pl.col("used_entries"))
    )
    # The Rényi entropy, as a share of that of `size` equal entries. It is rounded, since the order
    # in which floats are summed differs from run to run.
    tokens = pl.col("tokens").cast(pl.Float64)
    entropy = (RENYI_ORDER * tokens.log() - pl.col("powers").log()) / (RENYI_ORDER - 1)
    share = (entropy / math.log(max(size, 2))).round(10).abs()
    return sums.select(
        key,
        *_COLUMNS,
        pl.when(tokens > 0, size > 1).then(share).alias("renyi_efficiency"),
        "lost_characters",
        lost_share=ratio(pl.col("lost_characters"), pl.col("characters")),
    )


def narrowed(rows: pl.DataFrame) -> pl.DataFrame:
    """With 64-bit counts, signed where they fit, so that a difference does not wrap round."""
    counts = rows.select(pl.col(pl.Int128))
    return rows.cast({c.name: pl.UInt64 if (c >= 2**63).any() else pl.Int64 for c in counts})


def _by_script(usage: Usage, entries: pl.DataFrame, rare_below: int) -> pl.DataFrame:
    count = pl.col("count")
    held = entries.filter(reserved=False).group_by("script")
    waste = held.agg(
        ordinary_entries=pl.len(),
        unused_entries=(count == 0).sum(),
        rare_entries=count.is_between(1, rare_below - 1).sum(),
    )
    return (
        usage.by("script")
        .join(waste, on="script", how="full", coalesce=True)
        .with_columns(pl.exclude("script").fill_null(0).cast(pl.Int128))
        .sort("tokens", "ordinary_entries", "script", descending=[True, True, False])
        .select("script", *_COLUMNS)
        .with_columns(pl.when(pl.col("script") != COMMON).then("tokens_per_word"))  # it has few
    )


def _found(usage: Usage, sources: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    uses = usage.rows.filter(what="entry").group_by("path", id=pl.col("text").cast(pl.UInt32))
    rows = uses.agg(pl.sum("count")).join(sources.select("path").with_row_index(), on="path")
    rows = rows.sort("index", "count", "id", descending=[False, True, False])
    return rows.select("path", "id", entries["text"].gather(rows["id"]), "count")


def _in_parts(gates: Gates, *tables: pl.DataFrame | None) -> Iterator[str]:
    for parts in tables:
        if gates.each_source and parts is not None and len(parts) > 1:
            for row in parts.filter((pl.col("tokens") > 0) | (pl.col("lost_share") > 0)).to_dicts():
                name = row.get("path") or f"group {one_line(row['group'])}"
                yield from (f"{name}: {failure}" for failure in _breaches(gates, row))


def _breaches(gates: Gates, row: Mapping[str, Any]) -> Iterator[str]:
    """A sentence for each limit that is passed."""
    for name, limit in gates.limits.items():
        value, is_floor = row[_GATED[name]], name.startswith("min_")
        if value is not None and (value < limit if is_floor else value > limit):
            side = "below" if is_floor else "above"
            yield f"{_GATED[name]} is {value:.6g}, {side} {name} {limit:g}"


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
    # The scripts with the largest share of the tokens or of the entries, so that waste shows too.
    weight = pl.max_horizontal(pl.col(n) / pl.sum(n).clip(1) for n in ("tokens", "entries"))
    scripts = audit.by_script.rename({"ordinary_entries": "entries"})
    scripts = scripts.sort(weight, descending=True, maintain_order=True)
    lines += ["", "By script:", *table(scripts, ["script", "entries", *_SHOWN], _ROWS)]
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
