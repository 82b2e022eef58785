"""Splits a large plain file into spans, so that it can be resumed and shared among workers."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace

from vocabframe.corpus import urls
from vocabframe.corpus.files import read_file
from vocabframe.corpus.formats.json import HEAD, is_lines
from vocabframe.corpus.formats.plain import line_blocks, read_document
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
    in_one_run = source.announced.compression or source.member or urls.is_http(source.location)
    if form not in ("json", "text") or in_one_run or (one_document and cut is None):
        return Spans([source])
    with suppress(CorpusError, OSError):  # reading it whole reports the fault, or skips it
        # Its first documents show that it is text, and settle the fields.
        settled = Reading(source, replace(config, on_error="fail") if one_document else config, cut)
        if any(len(batch.texts) for batch in read_file(settled, Opener([source]))):
            return _survey(settled, size, one_document) or Spans([source])
    return Spans([source])


def _survey(settled: Reading, size: int, one_document: bool) -> Spans | None:
    source, is_json = settled.source, settled.source.format(settled.config) == "json"
    # A span takes its fields as given, so the file's start must prove each of several.
    is_proven = settled.fields and not (settled.record.null_rows and settled.fields[1:])
    if settled.encoding != "utf-8" or (is_json and not is_proven):
        return None
    strict = Reading(source, replace(settled.config, on_error="fail"))
    with open_file(source) as file:
        hashed = HashedBlocks(source_blocks(file, source, strict.block))
        head, blocks = peek(hashed, HEAD)
        start = end = encodings.detect(head, None)[1]
        if is_json and not is_lines(head[start:]):
            return None
        data = encodings.to_utf8(blocks, "utf-8", start)
        parts = (part for part, _ in read_document(data, strict, settled.cut))
        units, line, lines, digest = [], 1, 0, hashlib.sha256()
        for part in parts if one_document else (part for _, part in line_blocks(data, strict)):
            digest.update(part)
            end, lines = end + len(part), lines + line_ends(part)
            if end - start >= size or end == source.size:
                span = Span(start, end, line, settled.fields, settled.count_field, settled.by)
                sha256 = digest.hexdigest()
                units.append(source._replace(size=end - start, sha256=sha256, span=span))
                start, line, lines, digest = end, line + lines, 0, hashlib.sha256()
        whole = hashed.finish()
    is_whole = units and start == hashed.size and source.sha256 in (None, whole)
    return Spans(units, whole, one_document) if is_whole else None
