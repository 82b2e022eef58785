"""The work folder: finished shards, each named by its own SHA-256 and tied to its sources'."""

import hashlib
import json
import os
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.corpus import Corpus
from vocabframe.corpus.find.ignored import METADATA_KEY, PARTIAL, SHARD, WORK_MARKER
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.corpus.open.files import Opener
from vocabframe.corpus.open.streams import DamagedError
from vocabframe.corpus.sources import Source
from vocabframe.errors import ArtifactError, CorpusError, Place, notify, system_reason
from vocabframe.settings import identity
from vocabframe.storage.staging import locked


@dataclass(frozen=True)
class WorkDir:
    folder: Path
    settings_id: str  # shards made under other settings are left alone

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Hold the folder against other builds, and clear what a killed one left half written."""
        with self._writing():
            self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder, tell=True):
            with self._writing():
                (self.folder / WORK_MARKER).touch()
                for partial in self.folder.glob(PARTIAL):
                    partial.unlink(missing_ok=True)
            yield

    @contextmanager
    def probe(self) -> Iterator[Path]:
        """A new file, which only those see who share this very folder."""
        path = self.folder / f"{uuid.uuid4().hex}.partial"
        with self._writing():
            path.touch()
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def reusable(
        self, units: Sequence[Source], mapper: Callable[[Any, Any], Iterable[Any]], in_order: bool
    ) -> dict[str, list[int]]:
        """Kept shards whose sources are all among `units` and unchanged, with their indexes.

        With `in_order`, a shard's sources must still follow each other.
        """
        free = defaultdict(list)
        for index, unit in enumerate(units):
            free[_key(unit)].append(index)
        names = sorted(path.name for path in self.folder.glob(SHARD))
        about = {name: found for name in names if (found := self._about(name))}
        matching = [name for name in about if all(key in free for key in about[name]["units"])]
        # URLs that differ in their query alone have one key, so each of them must be unchanged.
        checks = [
            [
                (units[index], record["sha256"])
                for key, record in zip(about[name]["units"], about[name]["records"], strict=True)
                for index in free[key]
            ]
            for name in matching
        ]
        reused = {}
        for name, unchanged in zip(matching, mapper(is_unchanged, checks), strict=True):
            keys = about[name]["units"]
            if not unchanged:
                (self.folder / name).unlink(missing_ok=True)
            elif all(len(free[key]) >= count for key, count in Counter(keys).items()):
                start = free[keys[0]][0]
                indexes = [free[key].pop(0) for key in keys]
                if in_order and indexes != list(range(start, start + len(keys))):
                    for key, index in zip(keys[::-1], indexes[::-1], strict=True):
                        free[key].insert(0, index)
                else:
                    reused[name] = indexes
        return reused

    def read(self, name: str) -> tuple[list[SourceRecord], Iterator[pl.DataFrame]] | None:
        """A kept shard, or None if it is not to the byte what was written."""
        path = self.folder / name
        if _digest(path) != path.stem or not (about := self._about(name)):
            self._discard(name)
            return None
        return [SourceRecord(**record) for record in about["records"]], _frames(path)

    def keep(
        self, corpus: Corpus, frames: Iterable[pl.DataFrame], schema: pl.Schema
    ) -> Iterator[pl.DataFrame]:
        """Store the frames that a shard's corpus gives, and give them back."""
        partial = self.folder / f"{uuid.uuid4().hex}.partial"
        columns = schema.to_frame().to_arrow().schema
        # IDs, which come as bytes, would hardly shrink.
        packed = {name: "none" if kind == pl.Binary else "snappy" for name, kind in schema.items()}
        with self._writing():
            try:
                with (
                    _open(partial, "w") as file,
                    pq.ParquetWriter(
                        file,
                        columns,
                        compression=packed,
                        use_dictionary=False,
                        write_statistics=False,
                    ) as writer,
                ):
                    for frame in frames:
                        writer.write_table(frame.to_arrow(), 2**17)
                    about = {
                        "settings_id": self.settings_id,
                        "units": [_key(unit) for unit in corpus.sources],
                        "records": [asdict(record) for record in corpus.records],
                    }
                    writer.add_key_value_metadata({METADATA_KEY: json.dumps(about)})
                path = self.folder / f"{_digest(partial)}.shard"
                os.replace(partial, path)
            finally:
                partial.unlink(missing_ok=True)
        return _frames(path)

    def _about(self, name: str) -> dict[str, Any] | None:
        try:
            with _open(self.folder / name) as file:
                about: dict[str, Any] = json.loads(pq.read_metadata(file).metadata[METADATA_KEY])
            if about["settings_id"] != self.settings_id:
                return None
            pairs = zip(about["units"], about["records"], strict=True)
            if all(isinstance(key, str) and SourceRecord(**record) for key, record in pairs):
                return about
        except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
            pass
        self._discard(name)
        return None

    def _discard(self, name: str) -> None:
        notify(
            "damaged_shard",
            f"{Place(self.folder / name)} is damaged, so its sources are read again",
        )
        (self.folder / name).unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ArtifactError(
                f"The work folder {self.folder} cannot be written: {system_reason(error)}. "
                "Mend that and run the same command again; finished shards are kept."
            ) from error


def _key(unit: Source) -> str:
    """All that decides how a unit is read, its content apart."""
    span = unit.span and astuple(unit.span)
    how = repr((unit.keys, unit.recorded))
    return json.dumps([unit.path, unit.named, unit.ignored, unit.fault, span, how])


def is_unchanged(check: list[tuple[Source, str | None]]) -> bool:
    """Content is hashed again, since sizes and times can stay the same through an edit."""
    check = sorted(check, key=lambda pair: _as_stored(pair[0]))
    try:
        with Opener([unit for unit, _ in check]) as opener:
            for unit, digest in check:
                if not (unit.ignored or unit.fault):
                    now = unit.sha256 if unit.span else opener.fingerprint(unit)
                    if now != digest or unit.sha256 not in (None, now):
                        return False
    except (OSError, CorpusError, DamagedError):
        return False
    return True


def _as_stored(unit: Source) -> tuple[int, int]:
    return (id(unit.member.archive), unit.member.place) if unit.member else (0, 0)


def _open(path: Path, mode: str = "r") -> pa.OSFile:
    return pa.OSFile(os.fsencode(path), mode)  # PyArrow takes a name as text only if it is UTF-8


def _digest(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return None


def _frames(path: Path) -> Iterator[pl.DataFrame]:
    with _open(path) as raw, pq.ParquetFile(raw) as file:
        for index in range(file.num_row_groups):
            yield pl.DataFrame(file.read_row_group(index))


def behaviour() -> str:
    """Covers the Unicode tables, which come with these releases, and the partitioning hash."""
    releases = {name: version(name) for name in ("vocabframe", "polars", "tokenizers")}
    return identity({**releases, "hash": pl.Series(["", "type", "é" * 40]).hash(0).to_list()})
