"""`diff`: what changed from one vocabulary to another, and whether corpus or config did."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.outputs import Output
from vocabframe.artifacts.parquet import write_parquet
from vocabframe.artifacts.staging import write_file
from vocabframe.config import FORMAT_VERSION, StrPath
from vocabframe.corpus.sources import Source
from vocabframe.display import plural, printable, quote
from vocabframe.errors import notify
from vocabframe.inspection.manifests import source_changes
from vocabframe.layout import Columns, number, table
from vocabframe.methods import as_vocabulary
from vocabframe.methods.explanation import identities

_ROWS = 8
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
    def facts(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "old": dict(self.old),
            "new": dict(self.new),
            **{f"same_{part}": self._same(part) for part in ("vocabulary", "corpus", "config")},
            "settings": dict(self.settings),
            "sources": None if self.sources is None else self.sources.to_dicts(),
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
        lines = [
            f"Entries: {self.old['size']:,} -> {self.new['size']:,}; {totals}.",
            *(["Every ID means the same in both."] if self._same("vocabulary") else []),
            *([f"Method: {' -> '.join(methods)}."] if methods[0] != methods[1] else []),
            *self._corpus_lines(),
            f"Config: {'differs' if self.settings else 'the same'}.",
            *(
                f"  {name}: {_setting(sides['old'])} -> {_setting(sides['new'])}"
                for name, sides in self.settings.items()
            ),
        ]
        for name, frame in changes.items():
            if len(frame):
                filled = [c for c in frame.columns if c != "text" and not frame[c].has_nulls()]
                columns: Columns = {c: (c, str if c.endswith("_id") else number) for c in filled}
                lines += ["", f"{name.title()}:"]
                lines += table(frame, columns | {"text": ("text", quote)}, _ROWS)
        return printable("\n".join(lines))

    def _changes(self) -> dict[str, pl.DataFrame]:
        return {name: getattr(self, name) for name in ("added", "removed", "moved", "recounted")}

    def _same(self, part: str) -> bool:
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
            *table(self.sources, {"change": ("change", str), "path": ("path", str)}, _ROWS),
        ]


def diff(old: Vocabulary | StrPath, new: Vocabulary | StrPath) -> Diff:
    """Compare two vocabularies of any method."""
    old, new = as_vocabulary(old), as_vocabulary(new)
    if old.header["method"] != new.header["method"]:
        notify("the two are of different methods, which may spell the same text differently")
    frame = (
        _side(old, "old")
        .join(_side(new, "new"), on="text", how="full", coalesce=True)
        .sort("new_id", "old_id", nulls_last=True)
        .select("old_id", "new_id", "text", "old_count", "new_count")
    )
    before, after = old.header["config"], new.header["config"]
    settings = {
        name: {"old": before.get(name), "new": after.get(name)}
        for name in sorted({*before, *after})
        if before.get(name) != after.get(name)
    }
    inputs = old._all_inputs + new._all_inputs
    return Diff(_about(old), _about(new), frame, settings, _sources(old, new), inputs)


def _side(vocabulary: Vocabulary, side: str) -> pl.DataFrame:
    return vocabulary.frame.select("text", pl.col("id", "count").name.prefix(f"{side}_"))


def _about(vocabulary: Vocabulary) -> dict[str, Any]:
    return {"method": vocabulary.header["method"], "size": len(vocabulary)} | identities(vocabulary)


def _sources(old: Vocabulary, new: Vocabulary) -> pl.DataFrame | None:
    if old.header["corpus_id"] == new.header["corpus_id"]:
        return pl.DataFrame(schema={"path": pl.String, "change": pl.String})
    if old.counts is None or new.counts is None:
        return None
    return source_changes(old.counts.manifest, new.counts.manifest)


def _setting(value: Any) -> str:
    return "unset" if value is None else repr(value)
