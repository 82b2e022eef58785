"""The counts of every type in a corpus: a value that can be saved, loaded and added."""

import base64
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.artifacts.groups import beside, stored_rows
from vocabframe.artifacts.outputs import Output, files_named
from vocabframe.artifacts.parquet import StoredTable, damaged, write_parquet
from vocabframe.artifacts.staging import reading_folder, write_file
from vocabframe.config import FORMAT_VERSION, StrPath
from vocabframe.corpus import manifest as manifests
from vocabframe.corpus.sources import Source
from vocabframe.counted import Counted
from vocabframe.errors import ConfigError
from vocabframe.forks import refuse_if_stranded
from vocabframe.frozen import FrozenDict
from vocabframe.groups import totals, with_totals, without_totals
from vocabframe.vocabulary import Ranking, merge_counts, rank, weighed

COUNT_SCHEMA = {"text": pl.String, "kind": pl.String, "count": pl.UInt64}
_MANIFEST_KEY = b"vocabframe.manifest"


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Made by `count`, by `load_counts` or by adding two; not to be constructed directly."""

    _ranking: Ranking
    _manifest: pl.DataFrame
    _counted: Counted
    total_types: int
    total_tokens: int
    _dropped: Mapping[str, int] = field(default_factory=dict)  # tokens by kind, and so on
    _read: Mapping[str, Any] = field(default_factory=dict)  # the reading options that were given
    _work: Mapping[str, int] = field(default_factory=dict)  # of this run; never stored
    _inputs: tuple[Source, ...] = ()  # the files behind them, which no output may replace
    _parts: tuple[tuple[str, int], ...] = ()  # a mix's names and bytes of text; never stored
    _groups: Ranking | None = None  # the rows by group, as `vocabframe.groups` lays them out

    @property
    def _ranked_by(self) -> str:
        return "weighted" if self._counted.mix else "count"

    def _weighed(self) -> "Counts":
        """The counts of a corpus that held each part of a mix as often as its weight says."""
        if not self._counted.mix:
            return self

        def ranking() -> Iterator[pl.DataFrame]:
            return (weighed(frame).drop("weighted") for frame in self._ranking())

        return from_ranking(ranking, self._manifest, replace(self._counted, mix=None))

    @property
    def settings(self) -> Mapping[str, Any]:
        return FrozenDict(self._counted.as_json())

    @property
    def frame(self) -> pl.DataFrame:
        """(text, kind, count) and perhaps `documents` and `weighted`, in ranked order."""
        return pl.concat(self.batches()).clone()

    def batches(self) -> Iterator[pl.DataFrame]:
        """`frame` in slices, for counts that do not fit in memory."""
        refuse_if_stranded()
        return (frame.clone() for frame in self._ranking())

    @property
    def groups(self) -> pl.DataFrame | None:
        """(group, text, count) and perhaps `documents`, if they were counted by group."""
        return None if self._groups is None else pl.concat(self._rows()).drop("kind")

    def _rows(self) -> Iterator[pl.DataFrame]:
        """By group if there are any. This is what a merge sums, and what their own file holds."""
        refuse_if_stranded()
        return (self._groups or self._ranking)()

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
        Output.file(path, renews=True).check(self._inputs)
        write_file(path, partial(write_counts, self, rows=self._rows))

    def __add__(self, other: "Counts") -> "Counts":
        """In memory. `build(counts=[...])` adds within a limit."""
        if not isinstance(other, Counts):
            return NotImplemented
        from vocabframe.artifacts.merging import merge  # which needs this class

        parts = [("the left counts", lambda: self), ("the right counts", lambda: other)]
        return merge(parts, lambda frames: partial(iter, [rank(with_totals(merge_counts(frames)))]))

    def __getstate__(self) -> dict[str, Any]:
        held = {"_ranking": partial(iter, list(self.batches())), "_inputs": ()}
        return vars(self) | held | {"_groups": self._groups and partial(iter, list(self._rows()))}

    def __repr__(self) -> str:
        return f"<Counts of {self.total_types:,} types, {self.total_tokens:,} tokens>"


def from_ranking(ranking: Ranking, manifest: pl.DataFrame, counted: Counted, **more: Any) -> Counts:
    """Rows by group were ranked `with_totals`."""
    if counted.is_grouped:
        more["_groups"] = _mapped(without_totals, ranking)
        ranking = _mapped(totals, more["_groups"])
    sizes = [(len(frame), _exact_sum(frame)) for frame in ranking()]
    types, tokens = map(sum, zip(*sizes, strict=True))
    if tokens >= 2**64:
        raise ConfigError("These counts come to 2^64 tokens or more. Scale them down.")
    return Counts(ranking, manifest, counted, types, tokens, **more)


def _mapped(step: Callable[[pl.DataFrame], pl.DataFrame], frames: Ranking) -> Ranking:
    return lambda: map(step, frames())


def write_counts(counts: Counts, path: Path, rows: Ranking | None = None) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(counts.manifest.rechunk().to_arrow(), sink, compression="zstd")
    header = {
        "format_version": FORMAT_VERSION,
        "corpus_id": counts.corpus_id,
        "settings": dict(counts.settings),
        "total_types": counts.total_types,
        "total_tokens": counts.total_tokens,
        "dropped": dict(counts._dropped),
        **({"read": dict(counts._read)} if counts._read else {}),
    }
    packed = {_MANIFEST_KEY: base64.b64encode(sink.getvalue())}
    write_parquet(path, (rows or counts.batches)(), header, packed)


def load_counts(path: StrPath) -> Counts:
    """Open a counts file, or the one in a result's folder. Rows are checked as they are read."""
    path = Path(path)
    if not path.is_dir():
        return open_counts(path)
    with reading_folder(path):
        return open_counts(path / "counts.parquet")


def open_counts(path: Path) -> Counts:
    advice = (
        "Give a file that `vocabframe count` wrote. A table of words and their counts is a source: "
        "name its column of counts with --count-field."
    )
    stored = StoredTable(path, foreign=advice)
    if _MANIFEST_KEY not in stored.metadata:
        raise ConfigError(f"{path} is not a counts file. {advice}")
    with stored.reporting():
        header, packed = stored.header, base64.b64decode(stored.metadata[_MANIFEST_KEY])
        counted = Counted.from_json(header["settings"])
        ranking, groups = _readers(stored, counted)
        counts = Counts(
            ranking,
            pl.DataFrame(pq.ParquetFile(pa.BufferReader(packed)).read()),
            counted,
            int(header["total_types"]),
            int(header["total_tokens"]),
            dict(header["dropped"]),
            dict(header.get("read", {})),
            _inputs=files_named(path, renewable=True),
            _groups=groups,
        )
        if counts.manifest.schema != manifests.MANIFEST_SCHEMA:
            raise damaged(path, "its manifest has other columns")
        if counts.corpus_id != header["corpus_id"]:
            raise damaged(path, "its manifest does not give its corpus_id")
    return counts


def _readers(stored: StoredTable, counted: Counted) -> tuple[Ranking, Ranking | None]:
    """Of the plain counts, and of any groups: a result keeps those beside them, `count` within."""
    schema = COUNT_SCHEMA | ({"documents": pl.UInt64} if counted.documents else {})
    schema |= {"weighted": pl.UInt64} if counted.mix else {}
    if "group" not in stored.columns:
        plain = partial(_checked, stored, schema, stored.frames)
        corpus = stored.header["corpus_id"]
        return plain, beside(stored.path, corpus, schema, plain) if counted.is_grouped else None
    rows = partial(stored_rows, stored, schema)
    plain = partial(_checked, stored, schema, _mapped(totals, rows))
    return plain, lambda: (frame for frame, _ in zip(rows(), plain(), strict=True))


def _checked(stored: StoredTable, schema: Any, frames: Ranking) -> Iterator[pl.DataFrame]:
    types, tokens, last = 0, 0, pl.DataFrame(schema=schema)
    for frame in frames():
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
    return bool(weighed(counts).select(follows.all()).item())


def _exact_sum(counts: pl.DataFrame) -> int:
    return int(counts["count"].cast(pl.Int128).sum())
