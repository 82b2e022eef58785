"""`diff`: what changed from one vocabulary to another, and whether corpus or config did."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from vocabframe.corpus.manifest import source_changes
from vocabframe.counts.counts import Counts
from vocabframe.encoding.opening import Opened, open_tokenizer
from vocabframe.errors import ConfigError, Flag
from vocabframe.inspection.figures import scored, side_by_side
from vocabframe.result.explanation import identities
from vocabframe.result.result import ENTRY_SCHEMA
from vocabframe.settings import FORMAT_VERSION, RunConfig, StrPath
from vocabframe.settings.inspecting import DiffJob
from vocabframe.settings.jobs import takes
from vocabframe.show.tables import table
from vocabframe.show.text import plural, printable, quote
from vocabframe.storage.outputs import Output
from vocabframe.storage.parquet import write_parquet
from vocabframe.storage.staging import write_file
from vocabframe.tokenizer.codec import TokenizerCodec

_ROWS = 8
_MOST_SHIFTED = 100
_CHANGES = ("added", "removed", "moved", "recounted")
_FOREIGN = "foreign"  # in place of a method


@takes(DiffJob)
def diff(job: DiffJob) -> "Diff":
    """Compare two vocabularies of any method, or Hugging Face tokenizers."""
    both = open_tokenizer(job.old), open_tokenizer(job.new)
    old, new = (_Side(each, any(one.vocabulary is None for one in both)) for each in both)
    return Diff(old, new, job)


class _Side:
    """Beside a foreign tokenizer, a result of ours stands as its tokenizer.json if it has one."""

    def __init__(self, given: Opened, any_is_foreign: bool) -> None:
        self.inputs = given.inputs
        if (ours := given.vocabulary) is None:
            self.counts, method = None, _FOREIGN
            ids = {"corpus_id": None, "config_id": None, "vocabulary_id": given.vocabulary_id}
            self.entries = pl.DataFrame(schema=ENTRY_SCHEMA).select("id", "text", "count")
        else:
            self.counts, ids = ours.counts, identities(ours)
            self.settings, method = ours.header["config"], ours.header["method"]
            self.entries = ours.frame.select("id", "text", "count")
        if any_is_foreign and isinstance(given.codec, TokenizerCodec):
            schema = self.entries.drop("count").schema
            texts = pl.DataFrame(list(given.spec.id_to_token.items()), schema, orient="row")
            self.entries = texts.join(self.entries.drop("text"), on="id", how="left")
            self.settings = given.spec.rules
        self.about = {"method": method, "size": len(self.entries)} | ids


class Diff:
    """Entries are matched by their exact text. All frames of entries have `frame`'s columns."""

    def __init__(self, old: _Side, new: _Side, job: DiffJob) -> None:
        self.old, self.new, self._inputs = old.about, new.about, old.inputs + new.inputs
        self.frame = (
            old.entries.rename({"id": "old_id", "count": "old_count"})
            .join(new.entries, on="text", how="full", coalesce=True)
            .select("old_id", pl.col("id").alias("new_id"), "text", "old_count", new_count="count")
            .sort("new_id", "old_id", nulls_last=True)
        )
        self.added = self.frame.filter(pl.col("old_id").is_null())
        self.removed = self.frame.filter(pl.col("new_id").is_null())
        self.moved = self.frame.filter(pl.col("old_id") != pl.col("new_id"))
        by = (pl.col("new_count").cast(pl.Int128) - pl.col("old_count").cast(pl.Int128)).abs()
        self.recounted = self.frame.filter(by > 0).sort(by, descending=True, maintain_order=True)
        self.settings = {
            name: {"old": old.settings.get(name), "new": new.settings.get(name)}
            for name in sorted({*old.settings, *new.settings})
            if old.settings.get(name) != new.settings.get(name)
        }
        self._same = {
            "vocabulary": not (len(self.added) or len(self.removed) or len(self.moved)),
            "corpus": self.old["corpus_id"] == self.new["corpus_id"],
            "config": not self.settings,
        }
        self._totals = ", ".join(f"{len(getattr(self, name)):,} {name}" for name in _CHANGES)
        self.sources = None  # if the corpora differ, and one of them is not listed
        if self._same["corpus"]:
            self.sources = pl.DataFrame(schema={"path": pl.String, "change": pl.String})
        elif old.counts and new.counts:
            self.sources = source_changes(old.counts.manifest, new.counts.manifest)
        self.drift, self.shifted = _drift(old.counts, new.counts)
        self.beyond_limits = tuple(self._beyond_limits(job))
        has_limits = job.stable_ids or job.max_drift is not None
        self.failures = self.beyond_limits if has_limits else self.differences

    def _beyond_limits(self, job: DiffJob) -> Iterator[str]:
        if job.stable_ids and len(changed := pl.concat([self.removed, self.moved]).sort("old_id")):
            first = f"{quote(changed['text'][0])} (ID {changed['old_id'][0]})"
            yield f"{plural(len(changed), 'old ID')} moved or went, first of them {first}"
        if job.max_drift is not None and self.drift is None:
            raise ConfigError(
                f"{Flag('max_drift')} needs the counts of two corpora that have tokens, from one "
                "kind of method. Give the whole folders of two such results."
            )
        if job.max_drift is not None and self.drift and self.drift > job.max_drift:
            yield f"the drift is {self.drift:.6g} bits, above the limit of {job.max_drift:g}"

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
        facts: dict[str, Any] = {f"same_{part}": is_same for part, is_same in self._same.items()}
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
