"""Where Parquet token files go: one file, or a folder of parts that the workers write."""

import itertools
import json
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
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
from vocabframe.encoding.chats import describe_lengths
from vocabframe.encoding.reading import COMPLETE, PART, is_encoded_by
from vocabframe.encoding.tables import TableWriter, spooled, survey
from vocabframe.engine.budget import Budget
from vocabframe.engine.cluster import check_shared, connected
from vocabframe.engine.run import sharding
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
_SUMMED = ("tokens", "documents", "rows", "unknown")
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
    with ExitStack() as stack:
        if is_folder:
            found = _write_parts(_Store.at(out), corpus, encoding, stack)
        else:
            inputs = (*corpus.sources, *files_named(*job.files), *encoding.opened.inputs)
            Output.file(out).check(inputs)
            advance = stack.enter_context(progress(corpus.size, shown=job.progress))
            rows = corpus.rows(keep, advance)
            if corpus.size is None:
                columns, rows = spooled(rows, stack.enter_context(tempfile.TemporaryFile()))
            else:
                columns = survey(corpus, keep, in_threads)
            write = partial(TableWriter(encoding, columns).write, rows, partial(_source_of, corpus))
            found = _Store.at(os.path.dirname(out)).write(os.path.basename(out), write)
    encoding.framing.dropped.update(found.pop("dropped"))
    lengths = {int(length): chats for length, chats in found.pop("chat_lengths").items()}
    return found | describe_lengths(lengths)


def _source_of(corpus: Corpus) -> Description:
    for record in corpus.records:
        record.null_rows = 0  # a table keeps them, so no notice is due
    return {"corpus_id": corpus_id(corpus.manifest())}


@dataclass(frozen=True)
class _Store:
    """A folder on disk, or at a URL. Names within it are relative."""

    location: str

    @classmethod
    def at(cls, out: str) -> "_Store":
        return cls(out.rstrip("/") if urls.is_url(out) else os.path.abspath(out))

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, str]]:
        """fsspec's file system, and the folder's path in it."""
        if urls.is_url(self.location):
            with failing_as(self.location):
                yield system_of(self.location)
        else:
            with reporting(Path(self.location)):
                yield system_of("file://")[0], Path(self.location).as_posix()

    def names(self) -> set[str]:
        with self.opened() as (system, root):
            system.invalidate_cache()
            return {path[len(root) :].lstrip("/") for path in system.find(root)}

    def description(self, name: str) -> Description:
        """It is empty unless the file is a whole part, and lies where it was written."""
        with self.opened() as (system, root):
            system.invalidate_cache()
            with (
                suppress(FileNotFoundError, pa.ArrowException, ValueError, KeyError, TypeError),
                system.open(f"{root}/{name}", "rb", cache_type="none") as file,
            ):
                found: Description = json.loads(pq.read_metadata(file).metadata[METADATA_KEY])
                return found if found["file"] == name else {}
        return {}

    def write(self, name: str, write: Callable[[IO[bytes]], Description]) -> Description:
        """The file appears whole, or not at all."""
        found = {}

        def to_disk(path: Path) -> None:
            with path.open("wb") as file:
                found.update(write(file))

        if not urls.is_url(self.location):
            write_file(Path(self.location, name), to_disk)
            return found
        with tempfile.TemporaryDirectory() as folder:
            write_file(copy := Path(folder, "part"), to_disk)
            with self.opened() as (system, root), system.transaction, copy.open("rb") as source:
                if not system.async_impl:  # in an object store this would make a bucket
                    system.makedirs(os.path.dirname(f"{root}/{name}"), exist_ok=True)
                with system.open(f"{root}/{name}", "wb") as file:
                    shutil.copyfileobj(source, file)
        return found

    def remove(self, name: str) -> None:
        with self.opened() as (system, root):
            system.rm_file(f"{root}/{name}")
        with suppress(OSError):  # partition folders that are now empty
            for parent in () if urls.is_url(self.location) else Path(name).parents[:-1]:
                Path(self.location, parent).rmdir()


def _write_parts(
    store: _Store, corpus: Corpus, encoding: Encoding, stack: ExitStack
) -> Description:
    job = encoding.job
    if corpus.size is None:
        raise ConfigError(
            f"A pipe or a frame has no files to make parts of. Pass {Flag('out', 't.parquet')}."
        )
    if not urls.is_url(store.location):
        with reporting(folder := Path(store.location)):
            folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(locked(folder, exclusive_to=os.fspath(job.out or "")))
    there = store.names()
    earlier = set(filter(PART.fullmatch, there))
    # Another set of parts below this folder is known by its marker.
    strangers = [n for n in there - earlier if n.endswith(f"/{COMPLETE}") or "/." not in f"/{n}"]
    _refuse_strangers(store, strangers, job)
    ours = {f"{store.location}/{name}" for name in (*earlier, COMPLETE)}
    corpus.sources = [each for each in corpus.sources if each.named or each.location not in ours]
    spare_inputs(map(Path, ours), corpus.sources)

    for is_short in (True, False):
        if len({_name(each, is_short) for each in corpus.sources}) == len(corpus.sources):
            break
    else:
        raise CorpusError("A file is among the sources twice, and can have one part. Name it once.")
    mapper: Any = in_threads
    if job.ray is not None:
        mapper = partial(_map_on, ray := stack.enter_context(connected(job.ray)))
        if not urls.is_url(store.location):
            with tempfile.NamedTemporaryFile(dir=store.location, prefix=".") as probe:
                check_shared(ray, Path(probe.name))
    task = _PartWriter(encoding, survey(corpus, job.keep or None, mapper), store, is_short)
    if COMPLETE in there:
        store.remove(COMPLETE)
    shards = stack.enter_context(sharding(task, corpus.config, job, {}))
    advance = stack.enter_context(progress(corpus.size, shown=job.progress))
    parts = [json.loads(each) for frame in shards(corpus, advance) for each in frame["part"]]
    source, names, there = _source_of(corpus), {each["file"] for each in parts}, store.names()
    if not parts:
        raise CorpusError("The sources have no row, so there is no part to write.")
    if missing := sorted(names - there):
        raise ArtifactError(
            f"{Place(urls.shown(store.location))} lacks {some(missing)}, which a worker wrote. "
            f"Give {Flag('out')} a folder that all nodes share, or a URL."
        )
    surplus = set(filter(PART.fullmatch, there - names))
    stale = set(filter(store.description, surplus))
    _refuse_strangers(store, surplus - stale, job)
    for name in (*stale, *filter(_UNFINISHED.fullmatch, there)):
        store.remove(name)
    store.write(COMPLETE, lambda _: {})
    whole = encoding.describe() | source
    whole |= {key: sum(each[key] for each in parts) for key in _SUMMED}
    for key in ("dropped", "chat_lengths"):
        whole[key] = Counter[str]()
        for each in parts:
            whole[key].update(each[key])
    return whole | {
        "marks_added": sorted({mark for each in parts for mark in each["marks_added"]}),
        "parts": [each["file"] for each in parts],
        "reused_shards": sum(each["is_reused"] for each in parts),
        "removed_shards": len(stale),
        "encoded_bytes": sum(each["record"]["bytes"] for each in parts if not each["is_reused"]),
    }


def _refuse_strangers(store: _Store, names: Collection[str], job: EncodeJob) -> None:
    if names and not job.force:
        raise ArtifactError(
            f"{Place(urls.shown(store.location))} holds {some(sorted(names))}, which readers would "
            f"take for parts. Choose another {Flag('out')}, or pass {Flag('force', True)}."
        )


def _map_on(ray: Any, work: Callable[[Any], Any], items: Sequence[Any]) -> Any:
    return ray.get(list(map(ray.remote(work).remote, items)))


@dataclass(frozen=True)
class _PartWriter:
    """A task for the engine. It writes a shard's parts, and its frame holds their descriptions."""

    encoding: Encoding
    columns: pa.Schema
    store: _Store
    has_short_names: bool

    cut = None
    in_order = True
    schema = pl.Schema({"part": pl.String})

    @property
    def budget(self) -> Budget:
        return self.encoding.budget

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
            found = {} if unit.ignored else self.store.description(name)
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
            write = partial(
                TableWriter(self.encoding, self.columns).write, rows, partial(about, name)
            )
            parts[name] = self.store.write(name, write) | {"is_reused": False}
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
