"""The record of what was read, and the corpus identity that follows from it."""

import hashlib
import json
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from vocabframe.corpus.sources import Recorded
from vocabframe.errors import CorpusError, Flag, notify
from vocabframe.show.text import plural, some

MANIFEST_SCHEMA = pl.Schema(
    dict.fromkeys(("path", "sha256"), pl.String)
    | dict.fromkeys(("bytes", "documents"), pl.UInt64)
    | dict.fromkeys(("status", "reason", "reading"), pl.String)
    | dict.fromkeys(("null_rows", "skipped_documents", "replacements"), pl.UInt64)
    | {"lines": pl.List(pl.UInt64)}
)
IS_ACCEPTED = pl.col("status").is_in(("ok", "partial", "replaced"))
_LOSSES = {  # how much each source has of it, and how to tell of it
    "ignored_files": (pl.col("status") == "ignored", "passed over", "file"),
    "skipped_documents": (pl.col("skipped_documents"), "skipped", "bad document"),
    "replacements": (pl.col("replacements"), "replaced", "bad character"),
    "null_rows": (pl.col("null_rows"), "left out", "null row"),
}
_dump = json.JSONEncoder().encode
TITLE = "the header is on line {}; what stands above is a title"
AS_TEXT = "its quotes are text"
_STRING = r'"(?:[^"\\]|\\.)*"'  # of JSON
_IDENTITY = ("sha256", "reading", "skipped_documents")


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
    # The rest is not in the manifest.
    texts: int = 0  # as the batches hold them, each once whatever its count
    weight: int = 0  # with counts, the bytes that the texts stand for
    remark: str | None = None  # follows the reason in the manifest, whatever the status

    def note(self, status: str, reason: str) -> None:
        """Keep the gravest status and the first reason for it."""
        order = ("ok", "replaced", "partial", "skipped", "ignored")
        if order.index(status) > order.index(self.status):
            self.status, self.reason = status, reason

    def absorb(self, later: "SourceRecord") -> None:
        """Add what a later span of the same file gave."""
        for name in ("documents", "texts", "weight", "lines", *_LOSSES.keys() & MANIFEST_SCHEMA):
            setattr(self, name, getattr(self, name) + getattr(later, name))
        self.note(later.status, later.reason or "")


def check_weight(weight: int) -> None:
    """No count can pass the bytes that were counted, so below this bound no sum wraps round."""
    if weight >= 2**64:
        raise CorpusError(
            "The texts, each taken as often as its count says, come to 2^64 bytes or more, which "
            "64-bit sums cannot hold. Scale the counts down."
        )


def check_totals(records: Sequence[SourceRecord], most: float | None) -> None:
    check_weight(sum(record.weight for record in records))
    skipped = sum(record.skipped_documents for record in records)
    total = skipped + sum(record.texts for record in records)
    where = [f"{each.path} ({each.reason})" for each in records if each.skipped_documents]
    if most is not None and skipped and skipped / total > most:
        raise CorpusError(
            f"{skipped:,} of {plural(total, 'document')} had to be skipped, a larger share than "
            f"{Flag('max_skipped', most)}: {some(where, 3)}. Mend them, or raise the limit."
        )
    if skipped and skipped == total:
        raise CorpusError(
            f"Every document had to be skipped, so nothing was read: {some(where, 3)}. "
            f"Run with {Flag('on_error', 'fail')} to see what would mend the first."
        )


def manifest_frame(records: Sequence[SourceRecord]) -> pl.DataFrame:
    columns = {name: [getattr(record, name) for record in records] for name in MANIFEST_SCHEMA}
    columns["reason"] = ["; ".join(filter(None, (r.reason, r.remark))) or None for r in records]
    # By way of text, since Polars makes a series of each list.
    lines = pl.Series([str(each) for each in columns.pop("lines")], dtype=pl.String)
    frame = pl.DataFrame(columns, {name: MANIFEST_SCHEMA[name] for name in columns})
    return frame.with_columns(lines=lines.str.extract_all(r"\d+").cast(MANIFEST_SCHEMA["lines"]))


def corpus_id(manifest: pl.DataFrame) -> str:
    """A SHA-256 over one JSON line for each accepted source."""
    digest, accepted = hashlib.sha256(), manifest.filter(IS_ACCEPTED)
    lines = pl.col("lines").cast(pl.List(pl.String)).list.join(",")
    rows = accepted.select(*_IDENTITY, lines).iter_rows()
    for sha256, reading, skipped, numbers in rows:
        digest.update(f"[{_dump(sha256)},{_dump(reading)},{skipped},[{numbers}]]\n".encode())
    return digest.hexdigest()


def losses(manifest: pl.DataFrame) -> dict[str, int]:
    """How much was not read as it stood."""
    return {name: manifest.select(loss[0].sum()).item() for name, loss in _LOSSES.items()}


def describe_losses(manifest: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """For each kind of loss, a phrase and the sources that had it."""
    for amount, verb, noun in _LOSSES.values():
        if total := manifest.select(amount.sum()).item():
            yield f"{verb} {plural(total, noun)}", manifest.filter(amount.cast(pl.Boolean))
    # A stored manifest has a title only as this remark, so its wording is part of the format.
    line = pl.col("reason").str.extract(f"{TITLE.format('([0-9]+)')}$").cast(pl.Int64)
    if lines := manifest.select((line - 1).sum()).item():
        yield f"left out {plural(lines, 'line')} as a title", manifest.filter(line.is_not_null())


def warn_losses(manifest: pl.DataFrame) -> None:
    for phrase, sources in describe_losses(manifest):
        named = pl.concat_str("path", " (" + pl.col("reason") + ")", ignore_nulls=True)
        notify("left_out", f"{phrase}: {some(sources.select(named).to_series().to_list(), 3)}")


def source_changes(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """(path, change), a change being "added", "removed", "changed" or "read differently".

    A corpus that was moved as a whole, or a file that was only renamed, is no change.
    """
    sides = (m.filter(IS_ACCEPTED).select("path", *_IDENTITY).iter_rows() for m in (before, after))
    old, new = ({row[0]: row[1:] for row in rows} for rows in sides)
    old_names, new_names = _by_name(old, new)
    changes = []
    for name, path in new_names.items():
        if name in old_names and (was := old[old_names[name]]) != new[path]:
            changes.append((path, "changed" if was[0] != new[path][0] else "read differently"))
    gone = [path for name, path in old_names.items() if name not in new_names]
    come = [path for name, path in new_names.items() if name not in old_names]
    renamed = {old[path] for path in gone} & {new[path] for path in come}
    changes += [(path, "removed") for path in gone if old[path] not in renamed]
    changes += [(path, "added") for path in come if new[path] not in renamed]
    return pl.DataFrame(changes, {"path": pl.String, "change": pl.String}, orient="row")


def _by_name(old: Collection[str], new: Collection[str]) -> list[dict[str, str]]:
    """Each side's paths, by what is left of them once a move of the whole is set aside."""
    is_moved = set(old).isdisjoint(new)
    sides = [(paths, posixpath.commonprefix([*paths]) if is_moved else "") for paths in (old, new)]
    return [{path[root.rfind("/") + 1 :]: path for path in paths} for paths, root in sides]


def fields_of(reading: str) -> tuple[str, ...]:
    """The text fields in a manifest's `reading`, where they stand before any option."""
    found = re.match(rf'[^"=]* ((?:{_STRING} ?)+)', reading)
    return tuple(map(json.loads, re.findall(_STRING, found[1]))) if found else ()


def recorded(manifest: pl.DataFrame, paths: Collection[str]) -> dict[str, Recorded]:
    """How each of these files was read for a stored result, even if all were moved since."""
    rows = {path: rest for path, *rest in manifest.select("path", "reading", "reason").iter_rows()}
    old, new = _by_name(rows, paths)
    found = {new[name]: _recorded(*rows[old[name]]) for name in old.keys() & new.keys()}
    return {path: each for path, each in found.items() if each}


@lru_cache(256)
def _recorded(reading: str | None, reason: str | None) -> Recorded | None:
    if reason == "binary" or not reading:
        return Recorded(None) if reason == "binary" else None
    form, encoding = [*re.split(r' "| \w+=', reading)[0].split(), None][:2]
    title = re.search(TITLE.format("([0-9]+)"), reason or "")
    form, line = "text" if form == "lines" else form, int(title[1]) if title else None
    as_text = AS_TEXT in (reason or "")
    return Recorded(form, encoding, fields_of(reading), line, as_text, " keys=" in reading)
