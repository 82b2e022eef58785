"""The short account with which a command that counted ends."""

from typing import Any

import polars as pl

from vocabframe.artifacts import Vocabulary
from vocabframe.corpus.manifest import IS_ACCEPTED, describe_losses, losses
from vocabframe.counts.counts import Counts
from vocabframe.show import tables
from vocabframe.show.tables import aligned
from vocabframe.show.text import byte_size, plural


def corpus_summary(counts: Counts) -> tuple[dict[str, Any], list[str]]:
    """What was read, as facts and as lines."""
    manifest = counts.manifest
    read = manifest.filter(IS_ACCEPTED)
    facts: dict[str, Any] = {
        "corpus_id": counts.corpus_id,
        "sources": len(read),
        "documents": counts.total_documents,
        "bytes": int(read["bytes"].sum()),
        **losses(manifest),
        **counts.inside.work,
    }
    lines = [
        f"Read {plural(len(read), 'source')}: {plural(facts['documents'], 'document')}, "
        f"{byte_size(facts['bytes'])}.",
        *(f"  {phrase} (see the manifest)" for phrase, _ in describe_losses(manifest)),
    ]
    if counts.inside.work.get("reused_shards"):
        lines.append(
            f"  counted {byte_size(facts['counted_bytes'])}; {facts['reused_shards']:,} of "
            f"{plural(facts['shards'], 'shard')} came from the work folder"
        )
    if counts.inside.parts:
        facts["parts"], table = _mix(counts)
        lines += table
    return facts, lines


def _mix(counts: Counts) -> tuple[list[dict[str, Any]], list[str]]:
    """Each part's share of the text, before and after weighing."""
    size, weight = pl.col("bytes"), pl.col("weight")
    parts = pl.DataFrame(counts.inside.parts, ["source", "bytes"], orient="row").with_columns(
        weight=pl.Series(counts.settings["weights"])
    )
    parts = parts.with_columns(
        share=size / size.sum(), weighted_share=size * weight / (size * weight).sum()
    )
    columns: tables.Columns = {
        "bytes": ("text", byte_size),
        "share": ("share", tables.percent),
        "weight": ("weight", tables.number),
        "weighted_share": ("weighted share", tables.percent),
        "source": ("part", str),
    }
    return parts.to_dicts(), tables.table(parts, columns)


def counts_summary(counts: Counts) -> tuple[dict[str, Any], list[str]]:
    facts, lines = corpus_summary(counts)
    facts |= {"total_types": counts.total_types, "total_tokens": counts.total_tokens}
    lines.append(
        f"Counted {plural(counts.total_tokens, 'token')} of {plural(counts.total_types, 'type')}."
    )
    for name, number in counts.inside.dropped.items():
        what = name.replace("_", " ").removesuffix("s") if "_" in name else f"{name} token"
        lines.append(f"  dropped {plural(number, what)}")
    return facts | {"dropped": dict(counts.inside.dropped)}, lines


def vocabulary_summary(vocabulary: Vocabulary, out: str) -> tuple[dict[str, Any], list[str]]:
    """The header and where it went, as facts and as lines."""
    header = vocabulary.header
    lines = [
        f"Wrote {plural(len(vocabulary), 'entry', 'entries')} to {out}.",
        *aligned({name: header[name] for name in ("vocabulary_id", "corpus_id")}),
    ]
    return {**header, "size": len(vocabulary), "out": out}, lines
