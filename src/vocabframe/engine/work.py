"""The work folder: finished shards, each named by its own SHA-256 and tied to its sources'."""

import hashlib
import json
import os
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.corpus import Corpus
from vocabframe.corpus.find.ignored import METADATA_KEY, PARTIAL, SHARD, WORK_MARKER
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.corpus.open.files import Opener
from vocabframe.corpus.open.streams import DamagedError
from vocabframe.corpus.sources import Source
from vocabframe.engine.threads import Mapper
from vocabframe.errors import ArtifactError, CorpusError, Place, notify, system_reason
from vocabframe.settings import identity
from vocabframe.storage.staging import locked


@dataclass
class Shard:
    units: dict[str, Source]  # files, and spans of large ones, as `keyed` names them
    records: list[SourceRecord] = field(default_factory=list)  # of the units, once it is done
    kept: Path | None = None  # its file, if an earlier run finished it

    @property
    def size(self) -> int:
        return sum(unit.size or 0 for unit in self.units.values())


def keyed(units: Iterable[Source]) -> dict[str, Source]:
    """By all that decides how each is read, its content apart. Those that are alike get numbers."""
    found, seen = {}, Counter[str]()
    for unit in units:
        span, how = unit.span and astuple(unit.span), repr((unit.keys, unit.recorded))
        key = json.dumps([unit.path, unit.named, unit.ignored, unit.fault, span, how])
        seen[key] += 1
        found[f"{key} {seen[key]}"] = unit
    return found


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

    def unchanged(self, units: Mapping[str, Source], mapper: Mapper) -> Iterator[Shard]:
        """The kept shards of these units. One whose sources have changed is deleted."""
        found = {p: s for p in sorted(self.folder.glob(SHARD)) if (s := self._shard(p, units))}
        checks = (
            [(unit, r.sha256) for unit, r in zip(each.units.values(), each.records, strict=True)]
            for each in found.values()
        )
        for path, is_same in zip(found, mapper(is_unchanged, checks), strict=True):
            if is_same:
                yield found[path]
            else:
                path.unlink(missing_ok=True)

    def read(self, path: Path) -> Iterator[pl.DataFrame] | None:
        """A kept shard's frames, or None if it is not to the byte what was written."""
        if _digest(path) == path.stem:
            return _frames(path)
        _discard(path)
        return None

    def keep(
        self, keys: list[str], corpus: Corpus, frames: Iterable[pl.DataFrame], schema: pl.Schema
    ) -> Iterator[pl.DataFrame]:
        """Store the frames that a shard's corpus gives, and give them back."""
        partial = self.folder / f"{uuid.uuid4().hex}.partial"
        columns = schema.to_frame().to_arrow().schema
        # IDs, which come as bytes, would hardly shrink.
        packed = {name: "none" if kind == pl.Binary else "snappy" for name, kind in schema.items()}
        options = {"compression": packed, "use_dictionary": False, "write_statistics": False}
        with self._writing(), ExitStack() as cleanup:
            cleanup.callback(partial.unlink, missing_ok=True)
            with _open(partial, "w") as file, pq.ParquetWriter(file, columns, **options) as writer:
                for frame in frames:
                    writer.write_table(frame.to_arrow(), 2**17)
                records = dict(zip(keys, map(asdict, corpus.records), strict=True))
                about = {"settings_id": self.settings_id, "records": records}
                writer.add_key_value_metadata({METADATA_KEY: json.dumps(about)})
            return _frames(partial.replace(self.folder / f"{_digest(partial)}.shard"))

    def _shard(self, path: Path, units: Mapping[str, Source]) -> Shard | None:
        """What a file holds, if it was made of these units and under these settings."""
        try:
            with _open(path) as file:
                about = json.loads(pq.read_metadata(file).metadata[METADATA_KEY])
            if about["settings_id"] == self.settings_id:
                records = {key: SourceRecord(**each) for key, each in about["records"].items()}
                if records and records.keys() <= units.keys():
                    return Shard({key: units[key] for key in records}, [*records.values()], path)
        except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, AttributeError):
            _discard(path)
        return None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ArtifactError(
                f"The work folder {self.folder} cannot be written: {system_reason(error)}. "
                "Mend that and run the same command again; finished shards are kept."
            ) from error


def _discard(path: Path) -> None:
    notify("damaged_shard", f"{Place(path)} is damaged, so its sources are read again")
    path.unlink(missing_ok=True)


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
    from importlib.metadata import version  # which is slow to load

    releases = {name: version(name) for name in ("vocabframe", "polars", "tokenizers")}
    return identity({**releases, "hash": pl.Series(["", "type", "é" * 40]).hash(0).to_list()})
