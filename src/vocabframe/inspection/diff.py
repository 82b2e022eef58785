"""`diff`: what changed from one vocabulary to another, and whether corpus or config did."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from vocabframe.corpus.manifest import source_changes
from vocabframe.corpus.sources import Source
from vocabframe.counts.counts import Counts
from vocabframe.encoding.opening import Opened, ours_or_foreign, spec_of
from vocabframe.errors import ConfigError, Flag
from vocabframe.inspection.figures import scored, side_by_side
from vocabframe.methods import method_of
from vocabframe.result import Vocabulary
from vocabframe.result.explanation import identities
from vocabframe.settings import FORMAT_VERSION, RunConfig, StrPath
from vocabframe.settings.inspecting import DiffJob
from vocabframe.settings.jobs import takes
from vocabframe.show.tables import table
from vocabframe.show.text import plural, printable, quote
from vocabframe.storage.outputs import Output
from vocabframe.storage.parquet import write_parquet
from vocabframe.storage.staging import write_file
from vocabframe.tokenizer.codec import TokenizerCodec
from vocabframe.tokenizer.explaining import rules_of
from vocabframe.tokenizer.spec import TokenizerSpec

_ROWS = 8
_MOST_SHIFTED = 100
_CHANGES = ("added", "removed", "moved", "recounted")
_FOREIGN = "foreign"  # in place of a method
_old_id, _new_id = pl.col("old_id"), pl.col("new_id")


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """Entries are matched by their exact text. All frames of entries have `frame`'s columns."""

    old: Mapping[str, Any]  # method, size and the three identities
    new: Mapping[str, Any]
    frame: pl.DataFrame  # old_id, new_id, text, old_count, new_count; by new ID, the removed last
    added: pl.DataFrame
    removed: pl.DataFrame
    moved: pl.DataFrame
    recounted: pl.DataFrame  # the largest change first
    settings: Mapping[str, Mapping[str, Any]]  # each that differs, as {"old": ..., "new": ...}
    sources: pl.DataFrame | None  # path, change; None if the corpora differ and one is not listed
    drift: float | None  # between the corpora's counts, in bits; None without two to compare
    shifted: pl.DataFrame | None  # text, old_count, new_count, g2, log_ratio; by falling G²
    beyond_limits: tuple[str, ...] | None  # None if no limit was set
    _inputs: tuple[Source, ...]

    @property
    def failures(self) -> tuple[str, ...]:
        """The limits that were passed, or if none was set, the `differences`."""
        return self.differences if self.beyond_limits is None else self.beyond_limits

    @property
    def differences(self) -> tuple[str, ...]:
        """What `--exit-code` fails on: IDs that differ, or else a foreign tokenizer's rules."""
        if not self._same["vocabulary"]:
            return (f"the entries differ: {self._totals}",)
        if self.settings and _FOREIGN in (self.old["method"], self.new["method"]):
            return (f"the entries are the same, but not: {', '.join(self.settings)}",)
        return ()

    @property
    def facts(self) -> dict[str, Any]:
        """What `--json` prints."""
        names = ("old", "new", "settings", "sources", "drift", "shifted", *_CHANGES)
        facts = {f"same_{part}": is_same for part, is_same in self._same.items()}
        facts |= {name: getattr(self, name) for name in names}
        return {n: v.to_dicts() if isinstance(v, pl.DataFrame) else v for n, v in facts.items()}

    def save_id_map(self, path: StrPath) -> None:
        """Write (old_id, new_id, text) as Parquet. An ID is null where that side lacks the text."""
        header = {
            "format_version": FORMAT_VERSION,
            "old_vocabulary_id": self.old["vocabulary_id"],
            "new_vocabulary_id": self.new["vocabulary_id"],
        }
        rows = self.frame.select("old_id", "new_id", "text")
        Output.file(path).check(self._inputs)
        write_file(path, lambda staged: write_parquet(staged, [rows], header))

    def __repr__(self) -> str:
        sizes = (f"{side['size']:,} ({side['method']})" for side in (self.old, self.new))
        lines = [f"Entries: {' -> '.join(sizes)}; {self._totals}."]
        for part, is_same in self._same.items():
            lines.append(f"{part.title()}: {'the same' if is_same else 'differs'}.")
        for name, sides in self.settings.items():  # one may be a whole step of a tokenizer
            lines.append(f"  {name}: {sides['old']!r:.200} -> {sides['new']!r:.200}")
        titles = {"sources": "Sources"}
        if self.drift:
            titles["shifted"] = f"Drift: {self.drift:.4g} bits. The shares that changed most, by G²"
        for name, title in (titles | {name: name.title() for name in _CHANGES}).items():
            if (frame := getattr(self, name)) is not None and len(frame):
                filled = [column.name for column in frame if not column.has_nulls()]
                texts_last = sorted(filled, key=("text", "path").__contains__)
                lines += ["", f"{title}:", *table(frame, texts_last, _ROWS)]
        return printable("\n".join(lines))

    @property
    def _totals(self) -> str:
        return ", ".join(f"{len(getattr(self, name)):,} {name}" for name in _CHANGES)

    @property
    def _same(self) -> dict[str, Any]:
        return {
            "vocabulary": not (len(self.added) or len(self.removed) or len(self.moved)),
            "corpus": self.old["corpus_id"] == self.new["corpus_id"],
            "config": not self.settings,
        }


@dataclass(frozen=True)
class _Side:
    about: dict[str, Any]
    entries: pl.DataFrame  # id, text, count
    settings: Mapping[str, Any]
    counts: Counts | None
    inputs: tuple[Source, ...]


@takes(DiffJob)
def diff(job: DiffJob) -> Diff:
    """Compare two vocabularies of any method, or Hugging Face tokenizers."""
    both = ours_or_foreign(job.old), ours_or_foreign(job.new)
    old, new = (_side(each, any(isinstance(one, Opened) for one in both)) for each in both)
    frame = (
        old.entries.rename({"id": "old_id", "count": "old_count"})
        .join(new.entries, on="text", how="full", coalesce=True)
        .select("old_id", pl.col("id").alias("new_id"), "text", "old_count", new_count="count")
        .sort("new_id", "old_id", nulls_last=True)
    )
    change = (pl.col("new_count").cast(pl.Int128) - pl.col("old_count").cast(pl.Int128)).abs()
    sources = None
    if old.about["corpus_id"] == new.about["corpus_id"]:
        sources = pl.DataFrame(schema={"path": pl.String, "change": pl.String})
    elif old.counts and new.counts:
        sources = source_changes(old.counts.manifest, new.counts.manifest)
    drift, shifted = _drift(old.counts, new.counts)
    has_limits = job.stable_ids or job.max_drift is not None
    return Diff(
        old.about,
        new.about,
        frame,
        added=frame.filter(_old_id.is_null()),
        removed=frame.filter(_new_id.is_null()),
        moved=frame.filter(_old_id != _new_id),
        recounted=frame.filter(change > 0).sort(change, descending=True, maintain_order=True),
        settings={
            name: {"old": old.settings.get(name), "new": new.settings.get(name)}
            for name in sorted({*old.settings, *new.settings})
            if old.settings.get(name) != new.settings.get(name)
        },
        sources=sources,
        drift=drift,
        shifted=shifted,
        beyond_limits=tuple(_beyond_limits(frame, drift, job)) if has_limits else None,
        _inputs=old.inputs + new.inputs,
    )


def _side(given: Vocabulary | Opened, any_is_foreign: bool) -> _Side:
    """Beside a foreign tokenizer, a result of ours stands as its tokenizer.json if it has one."""
    if isinstance(given, Opened):
        spec = spec_of(given)
        entries = _entries(spec).with_columns(count=pl.lit(None, pl.UInt64))
        ids = {"corpus_id": None, "config_id": None, "vocabulary_id": given.vocabulary_id}
        about = {"method": _FOREIGN, "size": len(entries)} | ids
        return _Side(about, entries, rules_of(spec), None, given.inputs)
    about = {"method": given.header["method"], "size": len(given)} | identities(given)
    entries, settings = given.frame.select("id", "text", "count"), given.header["config"]
    if any_is_foreign and isinstance(codec := method_of(given).codec(), TokenizerCodec):
        entries = _entries(codec.spec).join(entries.drop("text"), on="id", how="left")
        settings = rules_of(codec.spec)
    return _Side(about, entries, settings, given.counts, given.internal.inputs)


def _entries(spec: TokenizerSpec) -> pl.DataFrame:
    schema = {"id": pl.UInt32, "text": pl.String}
    return pl.DataFrame(list(spec.id_to_token.items()), schema, orient="row")


def _drift(old: Counts | None, new: Counts | None) -> tuple[float | None, pl.DataFrame | None]:
    """The Jensen-Shannon divergence of all that was counted, and the types that shifted most."""
    if not (old and new and old.total_tokens and new.total_tokens):
        return None, None
    if old.internal.counted.kind is not new.internal.counted.kind:
        return None, None
    sizes, leading = (float(new.total_tokens), float(old.total_tokens)), []

    def first(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.sort("g2", "text", descending=[True, False]).head(_MOST_SHIFTED)

    def terms() -> Iterator[float]:
        for part in side_by_side(old, new, RunConfig()):
            rows = scored(part.rename({"now": "count", "was": "other_count"}), *sizes)
            leading.append(first(rows.filter(pl.col("g2") > 0)))
            p, q = part["now"].to_numpy() / sizes[0], part["was"].to_numpy() / sizes[1]
            for own, other in ((p[p > 0], q[p > 0]), (q[q > 0], p[q > 0])):
                yield from (own * np.log2(2 * own / (own + other))).tolist()

    drift = math.fsum(terms()) / 2  # an exact sum, and so the same in any order
    counts = {"old_count": "other_count", "new_count": "count"}
    shifted = first(pl.concat(leading)).select("text", **counts, g2="g2", log_ratio="log_ratio")
    return min(max(drift, 0.0), 1.0), shifted


def _beyond_limits(frame: pl.DataFrame, drift: float | None, job: DiffJob) -> Iterator[str]:
    changed = frame.filter(_old_id.is_not_null(), _old_id.ne_missing(_new_id)).sort("old_id")
    if job.stable_ids and len(changed):
        first = f"{quote(changed['text'][0])} (ID {changed['old_id'][0]})"
        yield f"{plural(len(changed), 'old ID')} moved or went, first of them {first}"
    if job.max_drift is not None and drift is None:
        raise ConfigError(
            f"{Flag('max_drift')} needs the counts of two corpora that have tokens, from one kind "
            "of method. Give the whole folders of two such results."
        )
    if job.max_drift is not None and drift and drift > job.max_drift:
        yield f"the drift is {drift:.6g} bits, above the limit of {job.max_drift:g}"
