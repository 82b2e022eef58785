"""Splits a large plain file into spans, so that it can be resumed and shared among workers."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace

from vocabframe.corpus import urls
from vocabframe.corpus.batches import Part
from vocabframe.corpus.files import read_file
from vocabframe.corpus.formats.json import HEAD, is_lines
from vocabframe.corpus.formats.labels import check_plain
from vocabframe.corpus.formats.plain import line_blocks, read_document
from vocabframe.corpus.formats.signatures import checked_as_plain, kind_of
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.corpus.open import encodings
from vocabframe.corpus.open.files import Opener, open_file
from vocabframe.corpus.open.streams import HashedBlocks, peek, source_blocks
from vocabframe.corpus.reading import Reading, line_ends
from vocabframe.corpus.sources import Source, Span
from vocabframe.errors import CorpusError
from vocabframe.native.count import Cut
from vocabframe.settings import ReadConfig


@dataclass(frozen=True)
class Spans:
    """A source as the units that are counted: its spans, or the source itself."""

    units: list[Source]
    sha256: str = ""
    one_document: bool = False

    def join(self, records: list[SourceRecord]) -> SourceRecord:
        """The record that reading the source in one go would have left."""
        whole, *rest = records
        if span := self.units[-1].span:
            for record in records:
                record.status = "partial" if record.status == "skipped" else record.status
            for record in rest:
                whole.absorb(record)
            whole.sha256, whole.bytes = self.sha256, span.end
            if self.one_document:
                whole.documents = whole.texts = 1
        return whole


def split(source: Source, config: ReadConfig, cut: Cut | None, size: int) -> Spans:
    """Spans of about `size` bytes, if the source is uncompressed UTF-8 text or JSON Lines."""
    form = source.format(config)
    one_document = form == "text" and not config.per_line
    in_one_run = source.announced[1] or source.member or urls.is_http(source.location)
    if form in ("json", "text") and not in_one_run and not (one_document and cut is None):
        with suppress(CorpusError, OSError):  # reading it whole reports the fault, or skips it
            return _survey(source, config, cut, size, form, one_document)
    return Spans([source])


def _survey(
    source: Source, config: ReadConfig, cut: Cut | None, size: int, form: str, one_document: bool
) -> Spans:
    strict = Reading(SourceRecord(source.path), replace(config, on_error="fail"), cut, source)
    if form == "text":
        check_plain(strict)
    with open_file(source) as file:
        hashed = HashedBlocks(source_blocks(file, source, strict.block))
        head, blocks = peek(hashed, encodings.SNIFF)
        encoding, mark = encodings.detect(head, strict.named_encoding)
        if encoding != "utf-8" or b"\0" in head or kind_of(head):
            return Spans([source])
        data, settled = encodings.to_utf8(blocks, encoding, mark), strict
        if form == "json":
            head, data = peek(data, HEAD)
            if not is_lines(head) or not (settled := _settled(source, config)).fields:
                return Spans([source])
        else:
            data = iter(checked_as_plain(data, source, config))
        if one_document:
            parts = (p.data if isinstance(p, Part) else p for p in read_document(data, strict))
        else:
            parts = (lines for _, lines in line_blocks(data, strict))

        units, start, end, line, lines, digest = [], mark, mark, 1, 0, hashlib.sha256()
        for part in parts:
            digest.update(part)
            end, lines = end + len(part), lines + line_ends(part)
            if end - start >= size or end == source.size:
                span = Span(start, end, line, settled.fields, settled.count_field, settled.by)
                units.append(
                    replace(source, size=end - start, sha256=digest.hexdigest(), span=span)
                )
                start, line, lines, digest = end, line + lines, 0, hashlib.sha256()
        whole = hashed.finish()
    if not units or start != hashed.size or source.sha256 not in (None, whole):
        return Spans([source])
    return Spans(units, whole, one_document)


def _settled(source: Source, config: ReadConfig) -> Reading:
    """With the fields that the file's first records settle, if each of them holds text there."""
    reading = Reading(SourceRecord(source.path), config, source=source)
    for _ in read_file(source, reading, Opener([source])):
        if reading.fields and reading.record.texts >= len(reading.fields):
            break
    doubtful = reading.record.null_rows and len(reading.fields) > 1
    return replace(reading, fields=()) if doubtful else reading
