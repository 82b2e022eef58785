"""Where Parquet token files go: one file, or a folder of parts that the workers write."""

import itertools
import json
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.corpus import Corpus, open_corpus, urls
from vocabframe.corpus.find.ignored import METADATA_KEY
from vocabframe.corpus.manifest import SourceRecord, corpus_id
from vocabframe.corpus.open.remote import failing_as, system_of
from vocabframe.corpus.sources import Source
from vocabframe.encoding.batches import Encoding
from vocabframe.encoding.decoding import COMPLETE, PART, is_encoded_by
from vocabframe.encoding.tables import spooled, survey, write_table
from vocabframe.engine.cluster import check_shared, connected
from vocabframe.engine.shards import Task, sharding
from vocabframe.engine.threads import Advance, in_threads
from vocabframe.engine.work import is_unchanged
from vocabframe.errors import ArtifactError, ConfigError, CorpusError, Flag, Place
from vocabframe.settings import ScanConfig, identity
from vocabframe.settings.coding import EncodeJob
from vocabframe.show.progress import progress
from vocabframe.show.text import some
from vocabframe.storage.outputs import Output, files_named, spare_inputs
from vocabframe.storage.staging import locked, reporting, write_file
from vocabframe.tokenizer.codec import TokenizerCodec

Description = dict[str, Any]
_UNFINISHED = re.compile(r"(.*/)?\.vocabframe-[0-9a-f]{32}")  # as `write_file` names it


def write_parquet(encoding: Encoding, job: EncodeJob) -> Description:
    out = os.fspath(job.out or "")
    is_folder = not out.lower().endswith(".parquet") or os.path.isdir(out)
    unfit = ["validation", "shard_tokens", "shuffle", "weights", "work_dir"]
    for name in unfit + ["ray"] * (not is_folder):
        if getattr(job, name) not in (None, "none"):
            raise ConfigError(
                f"{Flag(name)} is not for this Parquet output, which has the source's rows in "
                f"order. A folder, as in {Flag('out', 'tokens/')}, has parts, resumes and runs on "
                "Ray; a query can split, sample and shuffle them."
            )
    corpus = open_corpus(job.source, job, job.manifest)
    corpus.chat, keep = job.chat or True, job.keep or None
    place = out.rstrip("/") if urls.is_url(out) else os.path.abspath(out)
    with ExitStack() as stack:
        if is_folder:
            parts, more = _write_parts(place, corpus, encoding, stack)
        else:
            inputs = (*corpus.sources, *files_named(*job.files), *encoding.opened.inputs)
            Output.file(out).check(inputs)
            rows = corpus.rows(keep, stack.enter_context(progress(corpus.size, shown=job.progress)))
            if corpus.size is None:
                columns, rows = spooled(rows, stack.enter_context(tempfile.TemporaryFile()))
            else:
                columns = survey(corpus, keep, in_threads)
            write = partial(write_table, encoding, columns, rows, partial(_source_of, corpus))
            parts = [_store(place, write)]
            more = {"corpus_id": parts[0]["corpus_id"]}
    for each in parts:
        encoding.framing.dropped.update(each["dropped"])
        encoding.framing.added.update(each["marks_added"])
        encoding.lengths.update(dict(each["chat_lengths"]))
    sums = {key: sum(each[key] for each in parts) for key in ("tokens", "documents", "rows")}
    return encoding.describe() | sums | more


def _source_of(corpus: Corpus) -> Description:
    for record in corpus.records:
        record.null_rows = 0  # a table keeps them, so no notice is due
    return {"corpus_id": corpus_id(corpus.manifest())}


@contextmanager
def _reached(place: str) -> Iterator[tuple[Any, str]]:
    """For a URL or an absolute path: fsspec's file system, and the path within it."""
    is_url = urls.is_url(place)
    with failing_as(place) if is_url else reporting(Path(place)):
        system, path = system_of(place if is_url else "file://")
        system.invalidate_cache()
        yield system, path if is_url else Path(place).as_posix()


def _names_in(folder: str) -> set[str]:
    with _reached(folder) as (system, root):
        return {path[len(root) :].lstrip("/") for path in system.find(root)}


def _description(folder: str, name: str) -> Description:
    """It is empty unless the file is a whole part, and lies where it was written."""
    with (
        _reached(folder) as (system, root),
        suppress(FileNotFoundError, pa.ArrowException, ValueError, KeyError, TypeError),
        system.open(f"{root}/{name}", "rb", cache_type="none") as file,
    ):
        found: Description = json.loads(pq.read_metadata(file).metadata[METADATA_KEY])
        return found if found["file"] == name else {}
    return {}


def _store(place: str, write: Callable[[IO[bytes]], Description]) -> Description:
    """The file appears whole, or not at all."""
    found = {}

    def to_disk(path: Path) -> None:
        with path.open("wb") as file:
            found.update(write(file))

    if not urls.is_url(place):
        write_file(place, to_disk)
        return found
    with _reached(place) as (system, path), system.transaction:
        if not system.async_impl:  # in an object store this would make a bucket
            system.makedirs(os.path.dirname(path), exist_ok=True)
        with system.open(path, "wb") as file:
            return write(file)


def _remove(folder: str, name: str) -> None:
    with _reached(folder) as (system, root):
        system.rm_file(f"{root}/{name}")
    with suppress(OSError):  # partition folders that are now empty
        for parent in () if urls.is_url(folder) else Path(name).parents[:-1]:
            Path(folder, parent).rmdir()


def _write_parts(
    folder: str, corpus: Corpus, encoding: Encoding, stack: ExitStack
) -> tuple[list[Description], Description]:
    """Gives the description of each part, and what there is to say of the whole."""

    def refuse_strangers(names: Collection[str]) -> None:
        if names and not job.force:
            raise ArtifactError(
                f"{shown} holds {some(sorted(names))}, which readers would take for parts. "
                f"Choose another {Flag('out')}, or pass {Flag('force', True)}."
            )

    job, shown, is_local = encoding.job, Place(urls.shown(folder)), not urls.is_url(folder)
    if corpus.size is None:
        raise ConfigError(
            f"A pipe or a frame has no files to make parts of. Pass {Flag('out', 't.parquet')}."
        )
    if is_local:
        with reporting(Path(folder)):
            os.makedirs(folder, exist_ok=True)
        stack.enter_context(locked(Path(folder), exclusive_to=folder))
    there = _names_in(folder)
    earlier = set(filter(PART.fullmatch, there))
    # Another set of parts below this folder is known by its marker.
    refuse_strangers([n for n in there - earlier if f"/{COMPLETE}" in n or "/." not in f"/{n}"])
    ours = {f"{folder}/{name}" for name in (*earlier, COMPLETE)}
    corpus.sources = [each for each in corpus.sources if each.named or each.location not in ours]
    spare_inputs(map(Path, ours), corpus.sources)

    for is_short in (True, False):
        if len({_name(each, is_short) for each in corpus.sources}) == len(corpus.sources):
            break
    else:
        raise CorpusError("A file is among the sources twice, and can have one part. Name it once.")
    ray = stack.enter_context(connected(job.ray)) if job.ray is not None else None
    if ray and is_local:
        check_shared(ray, folder)
    columns = survey(corpus, job.keep or None, partial(_map_on, ray) if ray else in_threads)
    if COMPLETE in there:
        _remove(folder, COMPLETE)
    writer = _PartWriter(encoding, columns, folder, is_short)
    task = Task(writer.frames, writer.schema, writer.settings)
    shards = stack.enter_context(sharding(task, corpus.config, job, {}))
    advance = stack.enter_context(progress(corpus.size, shown=job.progress))
    parts = [json.loads(each) for frame in shards(corpus, advance) for each in frame["part"]]
    source, names, there = _source_of(corpus), [each["file"] for each in parts], _names_in(folder)
    if not parts:
        raise CorpusError("The sources have no row, so there is no part to write.")
    if missing := sorted({*names} - there):
        raise ArtifactError(
            f"{shown} lacks {some(missing)}, which a worker wrote. "
            f"Give {Flag('out')} a folder that all nodes share, or a URL."
        )
    surplus = set(filter(PART.fullmatch, there - {*names}))
    stale = {name for name in surplus if _description(folder, name)}
    refuse_strangers(surplus - stale)
    for name in (*stale, *filter(_UNFINISHED.fullmatch, there)):
        _remove(folder, name)
    _store(f"{folder}/{COMPLETE}", lambda _: {})
    reused = sum("is_reused" in each for each in parts)
    return parts, source | {"parts": names, "reused_shards": reused, "removed_shards": len(stale)}


def _map_on(ray: Any, work: Callable[[Any], Any], items: Any) -> Any:
    return ray.get(list(map(ray.remote(work).remote, items)))


@dataclass(frozen=True)
class _PartWriter:
    """Writes a shard's parts, and gives a frame of their descriptions."""

    encoding: Encoding
    columns: pa.Schema
    folder: str
    has_short_names: bool

    schema = pl.Schema({"part": pl.String})

    @cached_property
    def settings(self) -> dict[str, Any]:
        """They leave out a word vocabulary's entries, since its parts outlive an extension."""
        opened, framing = self.encoding.opened, self.encoding.framing
        settings = dict(self.encoding.settings, marks=[framing.opening, framing.closing])
        if opened.vocabulary and not isinstance(opened.codec, TokenizerCodec):
            config = opened.vocabulary.header["config"]
            settings["encode"] = {key: config.get(key) for key in (*ScanConfig.options, "reserved")}
        return settings | {"columns": [f"{field.name}: {field.type}" for field in self.columns]}

    def frames(self, corpus: Corpus, advance: Advance) -> Iterator[pl.DataFrame]:
        settings_id = identity(self.settings | {"read": corpus.config.as_json()})
        name_of = partial(_name, is_short=self.has_short_names)
        units, parts, records = {name_of(unit): unit for unit in corpus.sources}, {}, {}
        for name, unit in units.items():
            found = {} if unit.ignored else _description(self.folder, name)
            if found.get("settings_id") == settings_id and self._is_current(found, unit):
                parts[name] = found | {"is_reused": True}
                records[name] = replace(SourceRecord(**found["record"]), path=unit.path)
                if advance:
                    advance(unit.size or 0)
        places = {name: at for at, name in enumerate(name for name in units if name not in parts)}
        rest = replace(corpus, sources=[units[name] for name in places])
        rest.chat = self.encoding.job.chat or True

        def about(name: str) -> Description:
            record = asdict(rest.records[places[name]]) | {"path": ""}
            return {"file": name, "settings_id": settings_id, "record": record}

        batches = rest.rows(self.encoding.job.keep or None, advance)
        for name, rows in itertools.groupby(batches, lambda rows: name_of(rows.source)):
            write = partial(write_table, self.encoding, self.columns, rows, partial(about, name))
            parts[name] = _store(f"{self.folder}/{name}", write)
        records |= dict(zip(places, rest.records, strict=True))
        corpus.records = [records[name] for name in units]
        written = [json.dumps(parts[name]) for name in units if name in parts]
        yield pl.DataFrame({"part": written}, self.schema)

    def _is_current(self, part: Description, unit: Source) -> bool:
        """An extended vocabulary gives a text the same IDs, unless that had an unknown token."""
        opened = self.encoding.opened
        is_same = part["vocabulary_id"] == opened.vocabulary_id
        is_valid = is_same or (not part["unknown"] and is_encoded_by(part, opened))
        return is_valid and is_unchanged([(unit, part["record"]["sha256"])])


def _name(unit: Source | None, is_short: bool) -> str:
    """It sorts as the files do. A short one is the same however the source's folder is spelled."""
    assert unit
    steps, above = unit.path.split("/"), unit.table.split("/") if is_short else []
    while above and len(steps) > 1 and steps[0] == above.pop(0):
        del steps[0]
    steps = [step for step in steps if step not in unit.folders]
    plain = re.sub(r"[^\w.]+", "-", "-".join(steps), flags=re.ASCII).lstrip("._-")[-150:]
    start = f"-{unit.span.start:015}" if unit.span else ""
    return "/".join([*unit.folders, f"{plain}{start}-{identity({'path': steps})[:16]}.parquet"])
