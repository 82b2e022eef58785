"""The counts of every type in a corpus: a value that can be saved, loaded and added."""

import base64
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.artifacts.parquet import StoredTable, damaged, write_parquet
from vocabframe.artifacts.staging import reading_folder, write_file
from vocabframe.config import FORMAT_VERSION, RunConfig, StrPath
from vocabframe.corpus import manifest as manifests
from vocabframe.display import some
from vocabframe.engine.budget import Budget
from vocabframe.engine.ranking import Ranking, rank_parts
from vocabframe.engine.store import CountStore
from vocabframe.errors import ConfigError, notify

COUNT_SCHEMA = {"text": pl.String, "kind": pl.String, "count": pl.UInt64}
_MANIFEST_KEY = b"vocabframe.manifest"


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Made by `count`, by `load_counts` or by adding two; not to be constructed directly."""

    _ranking: Ranking
    _manifest: pl.DataFrame
    settings: Mapping[str, Any]
    total_types: int
    total_tokens: int
    _dropped: Mapping[str, int] = field(default_factory=dict)  # tokens by kind, and so on
    _work: Mapping[str, int] = field(default_factory=dict)  # of this run; never stored

    @property
    def frame(self) -> pl.DataFrame:
        """(text, kind, count) and perhaps `documents`, in the order of the ranking."""
        return pl.concat(self.batches()).clone()

    def batches(self) -> Iterator[pl.DataFrame]:
        """`frame` in slices, for counts that do not fit in memory."""
        return (frame.clone() for frame in self._ranking())

    @property
    def manifest(self) -> pl.DataFrame:
        return self._manifest.clone()

    @cached_property
    def corpus_id(self) -> str:
        return manifests.corpus_id(self._manifest)

    @property
    def total_documents(self) -> int:
        return int(self._manifest["documents"].sum())

    def save(self, path: StrPath) -> None:
        write_file(path, lambda staged: write_counts(self, staged))

    def __add__(self, other: "Counts") -> "Counts":
        if not isinstance(other, Counts):
            return NotImplemented
        return merge([self, other], ["the left counts", "the right counts"], RunConfig())

    def __repr__(self) -> str:
        return f"<Counts of {self.total_types:,} types, {self.total_tokens:,} tokens>"


def from_ranking(
    ranking: Ranking,
    manifest: pl.DataFrame,
    settings: Mapping[str, Any],
    dropped: Mapping[str, int] | None = None,
    work: Mapping[str, int] | None = None,
) -> Counts:
    totals = [(len(frame), _exact_sum(frame)) for frame in ranking()]
    types, tokens = map(sum, zip(*totals, strict=True))
    dropped = dict(sorted((dropped or {}).items()))
    return Counts(ranking, manifest, dict(settings), types, tokens, dropped, work or {})


def merge(parts: Sequence[Counts], names: Sequence[str], run: RunConfig) -> Counts:
    """The counts of the parts' corpora, one after the other."""
    if len(parts) == 1:
        return parts[0]
    settings = dict(parts[0].settings)
    for part, name in zip(parts, names, strict=True):
        if changes := differences(settings, part.settings, but="documents"):
            raise ConfigError(
                f"{names[0]} and {name} were made under different scanner settings "
                f"({changes}). Count one of them again."
            )
    if sum(part.total_tokens for part in parts) >= 2**64:
        raise ConfigError("Together these counts pass 2^64 tokens. Merge fewer of them.")
    columns = list(COUNT_SCHEMA)
    if all(part.settings.get("documents") for part in parts):
        columns.append("documents")
    elif any(part.settings.get("documents") for part in parts):
        notify("document counts are left out, since only some of the counts have them")
        settings.pop("documents", None)
    _warn_of_repeats(parts)

    budget = Budget.of(run)
    store, dropped = CountStore(budget), Counter[str]()
    for part in parts:
        dropped.update(part._dropped)
        for frame in part.batches():
            store.add(frame.select(columns))
    manifest = pl.concat(part.manifest for part in parts)
    return from_ranking(rank_parts(store.parts(), budget), manifest, settings, dropped)


def differences(ours: Mapping[str, Any], theirs: Mapping[str, Any], but: str = "") -> str:
    """Such as "lowercase False and True"; empty if the settings agree."""
    names = sorted({*ours, *theirs} - {but})
    return ", ".join(
        f"{name} {ours.get(name)!r} and {theirs.get(name)!r}"
        for name in names
        if ours.get(name) != theirs.get(name)
    )


def _warn_of_repeats(parts: Sequence[Counts]) -> None:
    sources = pl.concat(
        part.manifest.filter(manifests.IS_ACCEPTED, pl.col("bytes") > 0).unique(
            "sha256", maintain_order=True
        )
        for part in parts
    )
    if again := sources.filter(~pl.col("sha256").is_first_distinct())["path"].to_list():
        notify(f"a source appears twice among the counts, and so is counted twice: {some(again)}")


def write_counts(counts: Counts, path: Path) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(counts.manifest.rechunk().to_arrow(), sink, compression="zstd")
    header = {
        "format_version": FORMAT_VERSION,
        "corpus_id": counts.corpus_id,
        "settings": dict(counts.settings),
        "total_types": counts.total_types,
        "total_tokens": counts.total_tokens,
        "dropped": dict(counts._dropped),
    }
    write_parquet(
        path, counts.batches(), header, {_MANIFEST_KEY: base64.b64encode(sink.getvalue())}
    )


def load_counts(path: StrPath) -> Counts:
    """Open a counts file, or the one in a result's folder. Rows are checked as they are read."""
    path = Path(path)
    if not path.is_dir():
        return open_counts(path)
    with reading_folder(path):
        return open_counts(path / "counts.parquet")


def open_counts(path: Path) -> Counts:
    stored = StoredTable(path)
    if _MANIFEST_KEY not in stored.metadata:
        raise ConfigError(f"{path} is not a counts file. Give one that `vocabframe count` wrote.")
    with stored.reporting():
        header, packed = stored.header, base64.b64decode(stored.metadata[_MANIFEST_KEY])
        counts = Counts(
            lambda: _checked(stored),
            pl.DataFrame(pq.ParquetFile(pa.BufferReader(packed)).read()),
            dict(header["settings"]),
            int(header["total_types"]),
            int(header["total_tokens"]),
            dict(header["dropped"]),
        )
        if counts.manifest.schema != manifests.MANIFEST_SCHEMA:
            raise damaged(path, "its manifest has other columns")
        if counts.corpus_id != header["corpus_id"]:
            raise damaged(path, "its manifest does not give its corpus_id")
    return counts


def _checked(stored: StoredTable) -> Iterator[pl.DataFrame]:
    schema = COUNT_SCHEMA | (
        {"documents": pl.UInt64} if stored.header["settings"].get("documents") else {}
    )
    types, tokens, last = 0, 0, pl.DataFrame(schema=schema)
    for frame in stored.frames():
        if frame.schema != schema or frame.select("text", "count").null_count().row(0) != (0, 0):
            raise damaged(stored.path, "its columns are not those of counts")
        if not is_ranked(pl.concat([last, frame])):
            raise damaged(stored.path, "its rows are not in the order of the ranking")
        types, tokens, last = types + len(frame), tokens + _exact_sum(frame), frame.tail(1)
        yield frame
    if (types, tokens) != (stored.header["total_types"], stored.header["total_tokens"]):
        raise damaged(stored.path, "its rows do not add up to its totals")


def is_ranked(counts: pl.DataFrame) -> bool:
    count, text = pl.col("count"), pl.col("text")
    follows = (count < count.shift()) | ((count == count.shift()) & (text > text.shift()))
    return bool(counts.select(follows.all()).item())


def _exact_sum(counts: pl.DataFrame) -> int:
    return int(counts["count"].cast(pl.Int128).sum())
