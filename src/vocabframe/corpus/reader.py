"""The one way in which every command reads a corpus."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from vocabframe.corpus import urls
from vocabframe.corpus.batches import Batch, pack
from vocabframe.corpus.files import read_file, read_small
from vocabframe.corpus.find.paths import WILDCARD, find_sources
from vocabframe.corpus.formats.fields import check_shard
from vocabframe.corpus.formats.memory import read_memory
from vocabframe.corpus.formats.signatures import markup_error
from vocabframe.corpus.manifest import SourceRecord, check_totals, manifest_frame, warn_losses
from vocabframe.corpus.open.files import Opener
from vocabframe.corpus.open.streams import Advance
from vocabframe.corpus.reading import Reading
from vocabframe.corpus.sources import Source
from vocabframe.errors import CorpusError, Flag, Place, notify
from vocabframe.native.count import Cut
from vocabframe.settings import ReadConfig, StrPath
from vocabframe.settings.reading import ReadOptions
from vocabframe.show.text import some

# Paths, globs and URLs; a frame, table or data set; or an iterable of documents.
CorpusSource = StrPath | Iterable[Any] | pl.DataFrame | pl.LazyFrame
_MEMORY = Source("<documents>", "", None)
_STORED = ContextVar[pl.DataFrame | None]("stored", default=None)
_PATH = re.compile(r"\A[^\n]*\.[A-Za-z]\w{1,7}\Z|\A[.~]*/|\A\S*[/*]\S*\Z")
# Wikipedia's dumps end like pages-articles1.xml-p1p41242.bz2.
_MARKUP = re.compile(r"x?html?|xml(?:-p\d+p\d+)?|warc|srt|vtt|conllu|rtf")
_ASSETS = ("css", "js", "mjs", "map", "json", "svg", "xml")  # lie beside saved web pages
_USERS = {  # the formats that have a use for each option
    **dict.fromkeys(("delimiter", "quoting"), frozenset({"csv", "tsv"})),
    **{"header": {"csv", "tsv", "excel"}, "sheet": {"excel"}},
    "text_field": {"csv", "tsv", "json", "parquet", "arrow", "excel", "wet"},
}


@dataclass(frozen=True, kw_only=True)
class Rows(Batch):
    """Some rows of one file. A text may be null, and in JSON the columns' types may vary."""

    lines: Any
    source: Source
    unit: str

    def place(self, index: int) -> Place:
        return Place(self.source.path, int(self.lines[index]), self.unit)


@dataclass
class Corpus:
    """Files, or else `documents` that are already in memory. `records` fills as they are read."""

    sources: Sequence[Source]
    config: ReadConfig
    documents: Any = None
    records: list[SourceRecord] = field(default_factory=list)
    carried: tuple[str, ...] | None = None  # the names of `Batch.columns`; () gives only places
    chat: str | bool = False  # the field of chats; True takes `messages` where there is no text
    earlier: ReadConfig | None = None  # whose fields are the first guess, where none is named
    is_part: bool = False  # of a mix, where another part may use an option that this one does not
    shards: dict[str, tuple[str, str]] = field(default_factory=dict)  # as `check_shard` has them

    @property
    def size(self) -> int | None:
        """The bytes to read, or None if the corpus can be read only once and by this process."""
        sizes = [source.size for source in self.sources]
        return None if self.documents is not None or None in sizes else sum(filter(None, sizes))

    def batches(self, cut: Cut | None, advance: Advance = None) -> Iterator[Batch]:
        """The documents in manifest order. `advance` hears of the bytes as they are read."""
        self.records = []
        return pack(self._read(cut, advance, self.carried, False))

    def rows(self, keep: Sequence[str] | None, advance: Advance = None) -> Iterator[Rows]:
        """Every row with these columns and keys, or without `keep` with all but its text."""
        self.records, carried = [], None if keep is None else tuple(keep)
        return self._read(None, advance, carried, True)

    def manifest(self) -> pl.DataFrame:
        """What was read, once it all has been. Tells the user of anything left out."""
        if all(record.status == "ignored" for record in self.records):
            passed = some([f"{record.path} ({record.reason})" for record in self.records])
            raise CorpusError(f"No file to read. Passed over: {passed}. Name a file to read it.")
        for source, record in zip(self.sources, self.records, strict=False):
            check_shard(self.shards, source, record)
            if source.delta_version is not None:  # a shard may have been kept from an earlier one
                record.remark = f"version {source.delta_version} of a Delta table"
        check_totals(self.records, self.config.max_skipped)
        manifest = manifest_frame(self.records)
        warn_losses(manifest)
        if not self.is_part:
            warn_unused([self])
        return manifest

    def _read(
        self, cut: Cut | None, advance: Advance, carried: tuple[str, ...] | None, as_rows: bool
    ) -> Iterator[Any]:
        reading = Reading(_MEMORY, self.config, cut, carried, self.earlier, self.chat, as_rows)
        is_labelled = reading.beside or reading.carries or isinstance(self.chat, str)
        is_plain = not (is_labelled or self.config.encoding or self.config.per_line)
        with Opener(self.sources) as opener:
            for source in self.sources if self.documents is None else [_MEMORY]:
                if is_plain and (small := read_small(source, self.config, reading.block)):
                    self.records.append(small[0])
                    if advance:
                        advance(len(small[1]))
                    yield small[1]
                    continue
                reading = replace(reading, source=source)
                self.records.append(reading.record)
                if self.documents is None:
                    batches = read_file(reading, opener, advance)
                else:
                    batches = read_memory(self.documents, reading, advance)
                rows = (Rows(**vars(b), source=source, unit=reading.unit) for b in pack(batches))
                yield from rows if as_rows else batches
                check_shard(self.shards, source, reading.record)


def warn_unused(parts: Sequence[Corpus]) -> None:
    """Name the options that none of their files had a use for, once they are read."""
    config = parts[0].config
    if not any(getattr(config, name) for name in _USERS):
        return
    passed = {each.path for part in parts for each in part.records if each.status == "ignored"}
    forms = {s.format(config) for part in parts for s in part.sources if s.path not in passed}
    forms |= {"arrow" for part in parts if forms and part.documents is not None}
    for name, users in _USERS.items():
        if getattr(config, name) and forms and not forms & users:
            advice = f"The suffix tells a file's format, unless {Flag('format')} names it"
            notify("unused_option", f"{Flag(name)} is not used by any source. {advice}")


@contextmanager
def as_recorded(manifest: pl.DataFrame) -> Iterator[None]:
    """Within this, a corpus is opened so that each file is read as that manifest records."""
    token = _STORED.set(manifest)
    try:
        yield
    finally:
        _STORED.reset(token)


def open_corpus(
    source: CorpusSource | None, options: ReadOptions | None = None, manifest: StrPath | None = None
) -> Corpus:
    """Find the sources. `options` may be a whole job, of which the reader takes its own."""
    config = ReadConfig(**{name: getattr(options, name, None) for name in ReadConfig.options})
    names = [] if source is None else _as_paths(source)
    if names is None:
        if manifest is not None:
            raise CorpusError("A manifest lists files. Give it or the documents, not both.")
        return Corpus([], config, source)
    if not names and manifest is None:
        raise CorpusError(f"No source was given. Name a file, a folder or a {Flag('manifest')}.")
    sources = find_sources(names, config, manifest, stored := _STORED.get())
    for at, each in enumerate(sources if config.format in (None, "html") else ()):
        suffix = "" if each.ignored else each.announced.suffix
        if config.format and suffix in _ASSETS and not each.named:
            sources[at] = each._replace(size=0, ignored="not a web page")
        elif not config.format and stored is None and _MARKUP.fullmatch(suffix):
            raise markup_error(each.path)
    return Corpus(sources, config)


def _as_paths(source: Any) -> list[StrPath] | None:
    """The paths, or None for documents. Strings in a list could be either."""
    if isinstance(source, str | os.PathLike):
        return [source]
    kinds = {*map(type, source)} if isinstance(source, list | tuple) else {object}
    if not all(issubclass(kind, str | os.PathLike) for kind in kinds):
        return None
    if any(issubclass(kind, os.PathLike) for kind in kinds):
        return list(source)
    items = source[:1000]
    exists = [item == "-" or os.path.exists(item) for item in items]
    unbroken = [item for item in items if not re.search(r"\s", item)]
    patterns = {i for i in unbroken if urls.is_url(i) or (WILDCARD.search(i) and _PATH.search(i))}
    if all(is_there or item in patterns for item, is_there in zip(items, exists, strict=True)):
        return list(source)
    alike = [item for item in items if len(item) < 1024 and _PATH.search(item)]
    if 2 * max(len(alike), sum(exists)) >= len(items) or (any(exists) and unbroken == [*items]):
        raise CorpusError(
            "This list of strings could be paths or documents, and no file is named "
            f"{items[exists.index(False)][:200]!r}. Check that path, and give Path objects for "
            "files, or iter(documents) for documents."
        )
    return None
