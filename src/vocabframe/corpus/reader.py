"""The one way in which every command reads a corpus."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from vocabframe.corpus.batches import Batch, Piece, pack
from vocabframe.corpus.files import may_read_small, read_file, read_small
from vocabframe.corpus.find.paths import find_sources
from vocabframe.corpus.formats.memory import read_memory
from vocabframe.corpus.manifest import (
    ACCEPTED,
    SourceRecord,
    check_skipped,
    check_weight,
    manifest_frame,
    places,
    warn_losses,
)
from vocabframe.corpus.open.files import Opener
from vocabframe.corpus.reading import Reading
from vocabframe.corpus.sources import Source
from vocabframe.errors import CorpusError, Flag, notify
from vocabframe.native.count import Cut
from vocabframe.settings import ReadConfig, StrPath
from vocabframe.settings.reading import ReadOptions
from vocabframe.show.text import some

# Paths, globs and URLs; a frame, table or data set; or an iterable of documents.
CorpusSource = StrPath | Iterable[Any] | pl.DataFrame | pl.LazyFrame


@dataclass
class Corpus:
    """Files, or else `documents` that are already in memory. `records` fills as they are read."""

    sources: Sequence[Source]
    config: ReadConfig
    documents: Any = None
    records: list[SourceRecord] = field(default_factory=list)
    carried: tuple[str, ...] | None = None  # the columns for `Batch.labels`, if those are wanted
    earlier: ReadConfig | None = None  # as in `Reading`
    is_part: bool = False  # of a mix, where another part may use an option that this one does not

    @property
    def size(self) -> int | None:
        """The bytes to read, or None if the corpus can be read only once and by this process."""
        sizes = [source.size for source in self.sources]
        known = [size for size in sizes if size is not None]
        return sum(known) if self.documents is None and len(known) == len(sizes) else None

    def batches(
        self, cut: Cut | None, advance: Callable[[int], None] | None = None
    ) -> Iterator[Batch]:
        """The documents in manifest order. `advance` hears of the bytes as they are read."""
        self.records = []
        return pack(self._pieces(cut, advance))

    def manifest(self) -> pl.DataFrame:
        """What was read, once it all has been. Tells the user of anything left out."""
        if all(record.status == "ignored" for record in self.records):
            passed = some([f"{record.path} ({record.reason})" for record in self.records])
            raise CorpusError(f"No file to read. Passed over: {passed}. Name a file to read it.")
        check_weight(sum(record.weight for record in self.records))
        check_skipped(self.records, self.config.max_skipped)
        manifest = manifest_frame(self.records)
        warn_losses(manifest, self.records)
        if not self.is_part:
            warn_unused([self])
        marked = [each.path for each in self.accepted() if each.is_markup]
        if marked and not self.config.format:
            notify(
                "markup",
                f"{places(marked)}: the markup is counted as text; take the text out first, or "
                f"pass {Flag('format', 'text')} if that is meant",
            )
        return manifest

    def accepted(self) -> list[Source]:
        read = {record.path for record in self.records if record.status in ACCEPTED}
        return [source for source in self.sources if source.path in read]

    def _pieces(self, cut: Cut | None, advance: Callable[[int], None] | None) -> Iterator[Piece]:
        if self.documents is not None:
            self.records.append(SourceRecord("<documents>"))
            yield from read_memory(self.documents, self._reading(None), advance)
        block = Reading(SourceRecord(""), self.config).block
        is_plain = self.carried is None and may_read_small(self.config)
        with Opener(self.sources) as opener:
            for source in self.sources:
                if is_plain and (small := read_small(source, self.config, block)):
                    self.records.append(small[0])
                    if advance:
                        advance(len(small[1]))
                    yield small[1]
                    continue
                self.records.append(SourceRecord(source.path))
                yield from read_file(source, self._reading(cut), opener, advance)

    def _reading(self, cut: Cut | None) -> Reading:
        return Reading(
            self.records[-1], self.config, cut, carried=self.carried, earlier=self.earlier
        )


def warn_unused(parts: Sequence[Corpus]) -> None:
    """Name the options that none of their files had a use for, once they are read."""
    config = parts[0].config
    forms = {source.format(config) for part in parts for source in part.accepted()}
    unused = [] if forms & {"csv", "tsv"} else ["header", "delimiter", "quoting"]
    if forms == {"text"} and all(part.documents is None for part in parts):
        unused.append("text_field")
    for name in unused if forms else ():
        if getattr(config, name):
            what = "has fields" if name == "text_field" else "is CSV or TSV"
            notify(
                "unused_option",
                f"{Flag(name)} is not used, since no source {what}. "
                f"The suffix tells a file's format, unless {Flag('format')} names it",
            )


def open_corpus(
    source: CorpusSource | None,
    options: ReadOptions | Mapping[str, Any] | None = None,
    manifest: StrPath | None = None,
) -> Corpus:
    """Find the sources. `options` may be a whole job, of which the reader takes its own."""
    if isinstance(options, Mapping):
        options, manifest = ReadConfig.pick(options), options.get("manifest")
    config = ReadConfig(**{name: getattr(options, name, None) for name in ReadConfig.options})
    names = [] if source is None else _as_paths(source)
    if names is None:
        if manifest is not None:
            raise CorpusError("A manifest lists files. Give it or the documents, not both.")
        return Corpus([], config, source)
    if not names and manifest is None:
        raise CorpusError(
            f"No source was given. Name a file, a folder or a glob, or a {Flag('manifest')}."
        )
    return Corpus(find_sources(names, manifest, config.exclude), config)


def _as_paths(source: Any) -> list[StrPath] | None:
    """The paths, or None for documents. Strings in a list could be either."""
    if isinstance(source, str | os.PathLike):
        return [source]
    if not isinstance(source, list | tuple):
        return None
    if not all(isinstance(item, str | os.PathLike) for item in source):
        return None
    if not source or any(isinstance(item, os.PathLike) for item in source):
        return list(source)
    exists = [item == "-" or os.path.exists(item) for item in source[:1000]]
    unbroken = [not re.search(r"\s", item) for item in source[:1000]]
    shaped = [bool(re.search(r"[/*]|\.\w+$", item)) for item in source[:1000]]
    votes = sum(e or (u and s) for e, u, s in zip(exists, unbroken, shaped, strict=True))
    if 2 * votes >= len(exists) or (any(exists) and all(unbroken)):
        return list(source)
    alike = [item for item in source[:1000] if _may_be_path(item)]
    if 2 * len(alike) >= len(exists):
        notify(
            "assumed",
            f"the list is counted as documents, since no file is named {alike[0]!r}; "
            "pass Path objects for files, or iter(documents) for documents",
        )
    return None


def _may_be_path(item: str) -> bool:
    if len(item) > 1024 or "\n" in item or os.path.exists(item):
        return False
    return bool(re.search(r"\.[A-Za-z]\w{1,7}$|^[.~]*/", item)) or os.path.isdir(
        os.path.dirname(item)
    )


tell_unused = warn_unused
