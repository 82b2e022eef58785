"""The record of what was read, and the corpus identity that follows from it."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from vocabframe.display import plural, some
from vocabframe.errors import notify

MANIFEST_SCHEMA = pl.Schema(
    {
        "path": pl.String(),
        "sha256": pl.String(),
        "bytes": pl.UInt64(),
        "documents": pl.UInt64(),
        "status": pl.String(),
        "reason": pl.String(),
        "reading": pl.String(),
        "null_rows": pl.UInt64(),
        "skipped_documents": pl.UInt64(),
        "replacements": pl.UInt64(),
        "lines": pl.List(pl.UInt64),
    }
)
IS_ACCEPTED = pl.col("status").is_in(["ok", "partial", "replaced"])


@dataclass
class SourceRecord:
    """One row of the manifest, filled in while its source is read."""

    path: str
    sha256: str | None = None
    bytes: int = 0
    documents: int = 0
    status: str = "ok"  # or: partial, replaced, skipped (a bad source), ignored (no source)
    reason: str | None = None
    reading: str | None = None  # format, encoding and fields
    null_rows: int = 0
    skipped_documents: int = 0
    replacements: int = 0
    lines: list[int] = field(default_factory=list)  # where text was skipped or replaced

    def note(self, status: str, reason: str) -> None:
        """Keep the gravest status and the first reason for it."""
        order = ("ok", "replaced", "partial", "skipped", "ignored")
        if order.index(status) > order.index(self.status):
            self.status, self.reason = status, reason

    def absorb(self, later: "SourceRecord") -> None:
        """Add what a later span of the same file gave."""
        self.documents += later.documents
        self.null_rows += later.null_rows
        self.skipped_documents += later.skipped_documents
        self.replacements += later.replacements
        self.lines += later.lines
        self.note(later.status, later.reason or "")


def manifest_frame(records: Sequence[SourceRecord]) -> pl.DataFrame:
    columns = {name: [getattr(record, name) for record in records] for name in MANIFEST_SCHEMA}
    return pl.DataFrame(columns, MANIFEST_SCHEMA)


def corpus_id(manifest: pl.DataFrame) -> str:
    """A SHA-256 over one JSON line for each accepted source."""
    digest = hashlib.sha256()
    accepted = manifest.filter(IS_ACCEPTED)
    for row in accepted.select("sha256", "reading", "skipped_documents", "lines").iter_rows():
        digest.update(json.dumps(row, separators=(",", ":")).encode() + b"\n")
    return digest.hexdigest()


def losses(manifest: pl.DataFrame) -> dict[str, int]:
    """How much was not read as it stood."""
    return {
        "ignored_files": int((manifest["status"] == "ignored").sum()),
        **{
            name: int(manifest[name].sum())
            for name in ("skipped_documents", "replacements", "null_rows")
        },
    }


def describe_losses(manifest: pl.DataFrame) -> Iterable[tuple[str, pl.DataFrame]]:
    """For each kind of loss that occurred, a phrase and the sources that had it."""
    totals = losses(manifest)
    for name, verb, noun, where in (
        ("ignored_files", "passed over", "file", pl.col("status") == "ignored"),
        ("skipped_documents", "skipped", "bad document", pl.col("skipped_documents") > 0),
        ("replacements", "replaced", "bad character", pl.col("replacements") > 0),
        ("null_rows", "left out", "null row", pl.col("null_rows") > 0),
    ):
        if totals[name]:
            yield f"{verb} {plural(totals[name], noun)}", manifest.filter(where)


def tell_losses(manifest: pl.DataFrame) -> None:
    for phrase, sources in describe_losses(manifest):
        named = pl.concat_str("path", " (" + pl.col("reason") + ")", ignore_nulls=True)
        notify(f"{phrase}: {some(sources.select(named).to_series().to_list(), 3)}")
