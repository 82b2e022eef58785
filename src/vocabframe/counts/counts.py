"""The counts of every type in a corpus: a value that can be saved, loaded and added."""

import base64
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.corpus import manifest as manifests
from vocabframe.corpus.manifest import IS_ACCEPTED
from vocabframe.corpus.sources import Source
from vocabframe.counts.groups import beside, stored_rows, totals, with_totals, without_totals
from vocabframe.engine.budget import Budget
from vocabframe.engine.forks import refuse_if_forked
from vocabframe.engine.ranking import Ranking, rank_parts
from vocabframe.engine.store import sums
from vocabframe.errors import ConfigError, Flag, Place, notify
from vocabframe.settings import FORMAT_VERSION, RunConfig, StrPath
from vocabframe.settings.base import FrozenDict
from vocabframe.settings.counted import Counted, Mix
from vocabframe.show.text import some
from vocabframe.storage.outputs import Output, files_named
from vocabframe.storage.parquet import StoredTable, damaged, write_parquet
from vocabframe.storage.private import counts_folder, owned_files
from vocabframe.storage.staging import reading_folder, write_file
from vocabframe.stored import (
    Attributes,
    State,
    as_arrow_file,
    as_lists,
    current,
    from_lists,
    pickled,
)
from vocabframe.vocabulary import merge_counts

_MANIFEST_KEY = b"vocabframe.manifest"
# Tables that lie in a counts file's metadata, where they have rows.
FORMS = "forms"  # (text, form, count): the words behind each stem
UNCOUNTED = "uncounted"  # (group, count): the tokens that are neither types nor blanks
Inside = Attributes  # pickles of release 0.3.0 look for it here


@dataclass(frozen=True)
class Internal:
    """What the rest of the package needs of `Counts`. It is no part of the public API."""

    ranking: Ranking
    manifest: pl.DataFrame
    counted: Counted
    dropped: Mapping[str, int] = field(default_factory=dict)  # tokens by kind, and so on
    read: Mapping[str, Any] = field(default_factory=dict)  # the reading options that were given
    work: Mapping[str, int] = field(default_factory=dict)  # of this run; never stored
    inputs: tuple[Source, ...] = ()  # the files behind them, which no output may replace
    parts: tuple[tuple[str, int], ...] = ()  # a mix's names and bytes of text; never stored
    groups: Ranking | None = None  # the rows by group, as `counts.groups` lays them out
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # `FORMS` and `UNCOUNTED`

    @property
    def ranked_by(self) -> str:
        return "weighted" if self.counted.mix else "count"

    def rows(self) -> Iterator[pl.DataFrame]:
        """By group if there are any. This is what a merge sums, and what their own file holds."""
        refuse_if_forked()
        return (self.groups or self.ranking)()


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Made by `count`, by `load_counts` or by adding two; not to be constructed directly."""

    internal: Internal
    total_types: int
    total_tokens: int

    @property
    def settings(self) -> Mapping[str, Any]:
        return FrozenDict(self.internal.counted.as_json())

    @property
    def frame(self) -> pl.DataFrame:
        """(text, kind, count) and perhaps `documents` and `weighted`, in ranked order."""
        return pl.concat(self.batches()).clone()

    def batches(self) -> Iterator[pl.DataFrame]:
        """`frame` in slices, for counts that do not fit in memory."""
        refuse_if_forked()
        return (frame.clone() for frame in self.internal.ranking())

    @property
    def groups(self) -> pl.DataFrame | None:
        """(group, text, count) and perhaps `documents`, if they were counted by group."""
        return pl.concat(self.internal.rows()).drop("kind") if self.internal.groups else None

    @property
    def manifest(self) -> pl.DataFrame:
        return self.internal.manifest.clone()

    @cached_property
    def corpus_id(self) -> str:
        return manifests.corpus_id(self.internal.manifest)

    @property
    def total_documents(self) -> int:
        return int(self.internal.manifest["documents"].sum())

    def save(self, path: StrPath) -> None:
        Output.file(path, is_counts=True).check(self.internal.inputs)
        write_file(path, partial(write_counts, self, rows=self.internal.rows))

    def __add__(self, other: "Counts") -> "Counts":
        """`build(counts=[...])` also adds, and takes a limit on memory."""
        if not isinstance(other, Counts):
            return NotImplemented
        parts = [("the left counts", lambda: self), ("the right counts", lambda: other)]
        return merge(parts, RunConfig())

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled(
            Counts,
            slices=list(map(as_arrow_file, self.batches())),
            groups=self.internal.groups and list(map(as_arrow_file, self.internal.rows())),
            manifest=as_lists(self.internal.manifest),
            tables={name: as_lists(table) for name, table in self.internal.tables.items()},
            **_facts(self),
        )

    def __setstate__(self, state: State) -> None:
        state = current("Counts", state)
        counts = _restored(
            state,
            partial(map, pl.read_ipc, state["slices"]),
            from_lists(state["manifest"]),
            groups=state["groups"] and partial(map, pl.read_ipc, state["groups"]),
            tables={name: from_lists(each) for name, each in state.get("tables", {}).items()},
        )
        vars(self).update(vars(counts))

    def __repr__(self) -> str:
        return f"<Counts of {self.total_types:,} types, {self.total_tokens:,} tokens>"


NamedCounts = tuple[str, Callable[[], Counts]]  # a name, and how to open them


def place_of(name: str) -> str:
    """For the name of a file or, like "counts 2", of a value in memory."""
    return str(Place(name)) if os.path.lexists(name) else name


def with_internal(counts: Counts, **changes: Any) -> Counts:
    return replace(counts, internal=replace(counts.internal, **changes))


def swap_weights(counts: pl.DataFrame) -> pl.DataFrame:
    """A mix is ranked and cut by `weighted`: this swaps it with `count`, and swaps them back."""
    is_mix = "weighted" in counts.columns
    return counts.with_columns(count="weighted", weighted="count") if is_mix else counts


def by_weight(counts: Counts) -> Counts:
    """The counts of a corpus that held each part of a mix as often as its weight says."""
    if not counts.internal.counted.mix:
        return counts
    ranking = _mapped(lambda frame: swap_weights(frame).drop("weighted"), counts.internal.ranking)
    return from_ranking(ranking, counts.manifest, replace(counts.internal.counted, mix=None))


def from_ranking(ranking: Ranking, manifest: pl.DataFrame, counted: Counted, **more: Any) -> Counts:
    """Rows by group were ranked `with_totals`."""
    if counted.is_grouped:
        more["groups"] = partial(without_totals, ranking)
        ranking = _mapped(totals, more["groups"])
    sizes = [(len(frame), _exact_sum(frame)) for frame in ranking()]
    types, tokens = map(sum, zip(*sizes, strict=True))
    if tokens >= 2**64:
        raise ConfigError("These counts come to 2^64 tokens or more. Scale them down.")
    return Counts(Internal(ranking, manifest, counted, **more), types, tokens)


def _mapped(step: Callable[[pl.DataFrame], pl.DataFrame], frames: Ranking) -> Ranking:
    return lambda: map(step, frames())


def _facts(counts: Counts) -> dict[str, Any]:
    """What a file and a pickle hold beside the tables."""
    return {
        "settings": counts.internal.counted.as_json(),
        "total_types": counts.total_types,
        "total_tokens": counts.total_tokens,
        "dropped": dict(counts.internal.dropped),
        **({"read": dict(counts.internal.read)} if counts.internal.read else {}),
    }


def _restored(facts: State, ranking: Ranking, manifest: pl.DataFrame, **more: Any) -> Counts:
    more |= {"dropped": dict(facts["dropped"]), "read": dict(facts.get("read", {}))}
    internal = Internal(ranking, manifest, Counted.from_json(facts["settings"]), **more)
    return Counts(internal, int(facts["total_types"]), int(facts["total_tokens"]))


def write_counts(counts: Counts, path: Path, rows: Ranking | None = None) -> None:
    header = {"format_version": FORMAT_VERSION, "corpus_id": counts.corpus_id, **_facts(counts)}
    tables = {"manifest": counts.manifest, **counts.internal.tables}
    packed = {f"vocabframe.{name}".encode(): _packed(table) for name, table in tables.items()}
    write_parquet(path, (rows or counts.batches)(), header, packed)


def _packed(table: pl.DataFrame) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table.rechunk().to_arrow(), sink, compression="zstd")
    return base64.b64encode(sink.getvalue())


def _unpacked(data: bytes) -> pl.DataFrame:
    return pl.DataFrame(pq.ParquetFile(pa.BufferReader(base64.b64decode(data))).read())


def summed_tables(parts: Sequence[tuple[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    names = sorted({name for name, part in parts if len(part)})
    tables = {name: merge_counts(part for of, part in parts if of == name) for name in names}
    return {name: table.sort(table.columns) for name, table in tables.items()}


def load_counts(path: StrPath) -> Counts:
    """Open a counts file, or the one in a result's folder. Rows are checked as they are read."""
    path = Path(path)
    if path.name == "counts.parquet" and not path.exists() and owned_files(path.parent):
        path = path.parent  # a tokenizer keeps them in its private folder
    if not path.is_dir():
        return open_counts(path)
    with reading_folder(path):
        return open_counts(counts_folder(path) / "counts.parquet")


def open_counts(path: Path) -> Counts:
    advice = (
        "Give a file that `vocabframe count` wrote. A table of words and their counts is a "
        f"source: name its column of counts with {Flag('count_field')}."
    )
    stored = StoredTable(path, foreign=advice)
    if _MANIFEST_KEY not in stored.metadata:
        raise ConfigError(f"{Place(path)} is not a counts file. {advice}")
    with stored.reporting():
        packed = {n: stored.metadata.get(f"vocabframe.{n}".encode()) for n in (FORMS, UNCOUNTED)}
        tables = {name: _unpacked(data) for name, data in packed.items() if data}
        manifest, (ranking, groups) = _unpacked(stored.metadata[_MANIFEST_KEY]), _readers(stored)
        inputs = files_named(path, renewable=True)
        counts = _restored(
            stored.header, ranking, manifest, groups=groups, tables=tables, inputs=inputs
        )
        is_manifest = manifest.schema == manifests.MANIFEST_SCHEMA
        if not is_manifest or counts.corpus_id != stored.header["corpus_id"]:
            raise damaged(path, "its manifest does not give its corpus_id")
    return counts


def _readers(stored: StoredTable) -> tuple[Ranking, Ranking | None]:
    """Of the plain counts, and of any groups: a result keeps those beside them, `count` within."""
    counted = Counted.from_json(stored.header["settings"])
    numbers = ["count", *["documents"] * counted.documents, *["weighted"] * bool(counted.mix)]
    schema = {"text": pl.String, "kind": pl.String, **dict.fromkeys(numbers, pl.UInt64)}
    has_groups = "group" in stored.columns

    def rows() -> Iterator[pl.DataFrame]:
        types, tokens, last = 0, 0, pl.DataFrame(schema=schema)
        for frame in stored_rows(stored, schema, has_groups):
            plain = totals(frame) if has_groups else frame
            if not is_ranked(pl.concat([last, plain])):
                raise damaged(stored.path, "its rows are not in the order of the ranking")
            types, tokens, last = types + len(plain), tokens + _exact_sum(plain), plain.tail(1)
            yield frame
        if (types, tokens) != (stored.header["total_types"], stored.header["total_tokens"]):
            raise damaged(stored.path, "its rows do not add up to its totals")

    if has_groups:
        return _mapped(totals, rows), rows
    return rows, beside(stored, schema, rows) if counted.is_grouped else None


def is_ranked(counts: pl.DataFrame) -> bool:
    count, text = pl.col("count"), pl.col("text")
    follows = (count < count.shift()) | ((count == count.shift()) & (text > text.shift()))
    return bool(swap_weights(counts).select(follows.all()).item())


def _exact_sum(counts: pl.DataFrame) -> int:
    return int(counts["count"].cast(pl.Int128).sum())


def summed(frames: Iterable[pl.DataFrame], run: RunConfig) -> Ranking:
    """Counts whose texts may repeat, summed and ranked within the limit on memory."""
    parts = sums(map(swap_weights, frames), budget := Budget.of(run))
    return _mapped(swap_weights, rank_parts(map(with_totals, parts), budget))


def merge(parts: Sequence[NamedCounts], run: RunConfig, mix: Mix | None = None) -> Counts:
    """The counts of the parts' corpora, one after the other, and with a `mix` each weighed.

    One part is open at a time, since a process may hold only so many files.
    """
    if len(parts) == 1:
        return parts[0][1]()
    heads = [with_internal(opened(), ranking=lambda: iter(()), groups=None) for _, opened in parts]
    for head, (name, _) in zip(heads, parts, strict=True):
        if head.internal.counted.mix:
            raise ConfigError(
                f"{place_of(name)} is a mix already. Give it alone, or give its parts' counts."
            )
        if changes := differences(heads[0].internal.counted.rules, head.internal.counted.rules):
            raise ConfigError(
                f"{parts[0][0]} and {place_of(name)} were made under different scanner settings "
                f"({changes}). Count one of them again."
            )
    if sum(head.total_tokens for head in heads) >= 2**64:
        raise ConfigError("Together these counts pass 2^64 tokens. Merge fewer of them.")
    documents = {head.internal.counted.documents for head in heads}
    if len(documents) > 1:
        notify("left_out", "document counts are left out, since only some of the counts have them")
    _warn_of_repeats(heads)

    def frames() -> Iterator[pl.DataFrame]:
        for at, (name, opened) in enumerate(parts):
            part, head = opened(), heads[at]
            if part.corpus_id != head.corpus_id or part.internal.counted != head.internal.counted:
                raise ConfigError(f"{place_of(name)} changed while it was read. Try again.")
            weighted = (
                {"weighted": pl.col("count") * pl.lit(mix.weights[at], pl.UInt64)} if mix else {}
            )
            for frame in part.internal.rows():
                frame = frame if all(documents) else frame.drop("documents", strict=False)
                yield frame.with_columns(**weighted)

    each = [head.internal for head in heads]
    read = {name: value for part in each for name, value in part.read.items()}
    dropped = sum((Counter(part.dropped) for part in each), Counter[str]())
    return from_ranking(
        summed(frames(), run),
        pl.concat(part.manifest for part in each),
        replace(each[0].counted, documents=all(documents), mix=mix),
        dropped=dict(sorted(dropped.items())),
        read={n: v for n, v in read.items() if all(part.read.get(n, v) == v for part in each)},
        inputs=tuple(file for part in each for file in part.inputs),
        tables=summed_tables([table for part in each for table in part.tables.items()]),
    )


def differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
    """Such as "lowercase False and True"; empty if the settings agree."""
    names = sorted({*ours, *theirs})
    return ", ".join(
        f"{name} {ours.get(name)!r} and {theirs.get(name)!r}"
        for name in names
        if ours.get(name) != theirs.get(name)
    )


def _warn_of_repeats(parts: Sequence[Counts]) -> None:
    sources = pl.concat(
        part.manifest.filter(IS_ACCEPTED, pl.col("bytes") > 0).unique("sha256", maintain_order=True)
        for part in parts
    )
    if again := sources.filter(~pl.col("sha256").is_first_distinct())["path"].to_list():
        notify(
            "counted_twice",
            f"a source appears twice among the counts, and so is counted twice: {some(again)}",
        )
