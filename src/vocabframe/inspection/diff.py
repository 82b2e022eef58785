"""`diff`: what changed from one vocabulary to another, and whether corpus or config did."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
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
_SHIFTED = ("old_count", "new_count", "g2", "log_ratio", "text")
_FOREIGN = "foreign"  # in place of a method
_old_id, _new_id = pl.col("old_id"), pl.col("new_id")


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """Entries are matched by their exact text. All frames of entries have `frame`'s columns."""

    old: Mapping[str, Any]  # method, size and the three identities
    new: Mapping[str, Any]
    frame: pl.DataFrame  # old_id, new_id, text, old_count, new_count; by new ID, the removed last
    settings: Mapping[str, Mapping[str, Any]]  # each that differs, as {"old": ..., "new": ...}
    sources: pl.DataFrame | None  # path, change; None if the corpora differ and one is not listed
    _inputs: tuple[Source, ...] = ()
    drift: float | None = None  # between the corpora's counts, in bits; None without two to compare
    shifted: pl.DataFrame | None = None  # text, old_count, new_count, g2, log_ratio; by falling G²
    beyond_limits: tuple[str, ...] | None = None  # None if no limit was set

    @property
    def added(self) -> pl.DataFrame:
        return self.frame.filter(_old_id.is_null())

    @property
    def removed(self) -> pl.DataFrame:
        return self.frame.filter(_new_id.is_null())

    @property
    def moved(self) -> pl.DataFrame:
        return self.frame.filter(_old_id != _new_id)

    @property
    def recounted(self) -> pl.DataFrame:
        """The entries of both whose count changed, the largest change first."""
        change = (pl.col("new_count").cast(pl.Int128) - pl.col("old_count").cast(pl.Int128)).abs()
        return self.frame.filter(change > 0).sort(change, descending=True, maintain_order=True)

    @property
    def failures(self) -> tuple[str, ...]:
        """The limits that were passed, or if none was set, the `differences`."""
        return self.differences if self.beyond_limits is None else self.beyond_limits

    @property
    def differences(self) -> tuple[str, ...]:
        """What `--exit-code` fails on: IDs that differ, or else a foreign tokenizer's rules."""
        changes = {name: len(getattr(self, name)) for name in ("added", "removed", "moved")}
        if any(changes.values()):
            totals = ", ".join(f"{number:,} {name}" for name, number in changes.items())
            return (f"the entries differ: {totals}",)
        if self.settings and _FOREIGN in (self.old["method"], self.new["method"]):
            return (f"the entries are the same, but not: {', '.join(self.settings)}",)
        return ()

    @property
    def facts(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "old": dict(self.old),
            "new": dict(self.new),
            **{f"same_{part}": self._same(part) for part in ("vocabulary", "corpus", "config")},
            "settings": dict(self.settings),
            "sources": None if self.sources is None else self.sources.to_dicts(),
            "drift": self.drift,
            "shifted": None if self.shifted is None else self.shifted.to_dicts(),
            **{name: frame.to_dicts() for name, frame in self._changes().items()},
        }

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
        changes, methods = self._changes(), (self.old["method"], self.new["method"])
        totals = ", ".join(f"{len(frame):,} {name}" for name, frame in changes.items())
        lines = [f"Entries: {self.old['size']:,} -> {self.new['size']:,}; {totals}."]
        if self._same("vocabulary"):
            lines.append("Every ID means the same in both.")
        if methods[0] != methods[1]:
            lines.append(f"Method: {' -> '.join(methods)}, which may spell a text otherwise.")
        lines += [*self._corpus_lines(), f"Config: {'differs' if self.settings else 'the same'}."]
        for name, sides in self.settings.items():
            lines.append(f"  {name}: {_setting(sides['old'])} -> {_setting(sides['new'])}")
        if self.drift and self.shifted is not None:
            lines += [
                "",
                f"Drift: {self.drift:.4g} bits. The types whose share changed most, by G²:",
            ]
            lines += table(self.shifted.head(_ROWS), _SHIFTED)
        for name, frame in changes.items():
            if len(frame):
                filled = [c for c in frame.columns if c != "text" and not frame[c].has_nulls()]
                lines += ["", f"{name.title()}:", *table(frame, [*filled, "text"], _ROWS)]
        return printable("\n".join(lines))

    def _changes(self) -> dict[str, pl.DataFrame]:
        return {name: getattr(self, name) for name in ("added", "removed", "moved", "recounted")}

    def _same(self, part: str) -> bool:
        if _FOREIGN in (self.old["method"], self.new["method"]) and part != "corpus":
            is_renumbered = self.frame["old_id"].ne_missing(self.frame["new_id"]).any()
            return not (self.settings if part == "config" else is_renumbered)
        return bool(self.old[f"{part}_id"] == self.new[f"{part}_id"])

    def _corpus_lines(self) -> list[str]:
        if self._same("corpus"):
            return [f"Corpus: {'the same' if self.old['corpus_id'] else 'neither has one'}."]
        if self.sources is None:
            return ["Corpus: differs; one side has no list of sources to compare."]
        if self.sources.is_empty():
            return ["Corpus: the same sources, but in another order or number."]
        return [
            f"Corpus: differs in {plural(len(self.sources), 'source')}.",
            *table(self.sources, ["change", "path"], _ROWS),
        ]


@dataclass(frozen=True)
class _Side:
    about: Mapping[str, Any]
    entries: pl.DataFrame  # id, text, count
    settings: Mapping[str, Any]
    manifest: pl.DataFrame | None
    inputs: tuple[Source, ...]

    def named(self, side: str) -> pl.DataFrame:
        return self.entries.select("text", pl.col("id", "count").name.prefix(f"{side}_"))


@takes(DiffJob)
def diff(job: DiffJob) -> Diff:
    """Compare two vocabularies of any method, or Hugging Face tokenizers."""
    both = ours_or_foreign(job.old), ours_or_foreign(job.new)
    any_foreign = any(isinstance(each, Opened) for each in both)
    before, after = (
        _foreign(each) if isinstance(each, Opened) else _ours(each, any_foreign) for each in both
    )
    frame = (
        before.named("old")
        .join(after.named("new"), on="text", how="full", coalesce=True)
        .sort("new_id", "old_id", nulls_last=True)
        .select("old_id", "new_id", "text", "old_count", "new_count")
    )
    settings = {
        name: {"old": before.settings.get(name), "new": after.settings.get(name)}
        for name in sorted({*before.settings, *after.settings})
        if before.settings.get(name) != after.settings.get(name)
    }
    sources, inputs = _sources(before, after), before.inputs + after.inputs
    old, new = (each.counts if isinstance(each, Vocabulary) else None for each in both)
    result = Diff(before.about, after.about, frame, settings, sources, inputs, *_drift(old, new))
    if not job.stable_ids and job.max_drift is None:
        return result
    return replace(result, beyond_limits=tuple(_beyond_limits(result, job)))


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


def _beyond_limits(result: Diff, job: DiffJob) -> Iterator[str]:
    removed, moved = result.removed, result.moved
    if job.stable_ids and len(removed) + len(moved):
        text, id = pl.concat([removed, moved]).sort("old_id").select("text", "old_id").row(0)
        yield (
            f"old IDs have changed: {len(removed):,} removed and {len(moved):,} moved, "
            f"first of them {quote(text)} (ID {id})"
        )
    if job.max_drift is None:
        return
    if result.drift is None:
        raise ConfigError(
            f"{Flag('max_drift')} needs the counts of two corpora that have tokens, from one kind "
            "of method. Give the whole folders of two such results."
        )
    if result.drift > job.max_drift:
        yield f"the drift is {result.drift:.6g} bits, above the limit of {job.max_drift:g}"


def _ours(vocabulary: Vocabulary, beside_foreign: bool) -> _Side:
    """Beside a foreign tokenizer it stands as its own tokenizer.json, if it has one."""
    header, counts = vocabulary.header, vocabulary.counts
    about = {"method": header["method"], "size": len(vocabulary)} | identities(vocabulary)
    entries, inputs = vocabulary.frame.select("id", "text", "count"), vocabulary.internal.inputs
    manifest = None if counts is None or beside_foreign else counts.manifest
    if beside_foreign and isinstance(codec := method_of(vocabulary).codec(), TokenizerCodec):
        entries = _entries(codec.spec).join(entries.drop("text"), on="id", how="left")
        return _Side(about, entries, rules_of(codec.spec), None, inputs)
    return _Side(about, entries, header["config"], manifest, inputs)


def _foreign(opened: Opened) -> _Side:
    spec = spec_of(opened)
    entries = _entries(spec).with_columns(count=pl.lit(None, pl.UInt64))
    ids = {"corpus_id": None, "config_id": None, "vocabulary_id": opened.vocabulary_id}
    about = {"method": _FOREIGN, "size": len(entries)} | ids
    return _Side(about, entries, rules_of(spec), None, opened.inputs)


def _entries(spec: TokenizerSpec) -> pl.DataFrame:
    schema = {"id": pl.UInt32, "text": pl.String}
    return pl.DataFrame(list(spec.id_to_token.items()), schema, orient="row")


def _sources(old: _Side, new: _Side) -> pl.DataFrame | None:
    if old.about["corpus_id"] == new.about["corpus_id"]:
        return pl.DataFrame(schema={"path": pl.String, "change": pl.String})
    if old.manifest is None or new.manifest is None:
        return None
    return source_changes(old.manifest, new.manifest)


def _setting(value: Any) -> str:
    if isinstance(value, dict) and len(repr(value)) > 200:  # a whole step of a tokenizer
        return f"{repr(value)[:200]}…"
    return "unset" if value is None else repr(value)
