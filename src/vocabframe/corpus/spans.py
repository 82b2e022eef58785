"""Splits a large plain file into spans, so that it can be resumed and shared among workers."""

import hashlib
from dataclasses import dataclass, replace

from vocabframe.config import ReadConfig
from vocabframe.corpus import encodings
from vocabframe.corpus.batches import Cut, Part
from vocabframe.corpus.files import by_suffix, format_of, read_file
from vocabframe.corpus.json_records import is_lines
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.corpus.plain import line_blocks, read_document
from vocabframe.corpus.reading import Reading, line_ends
from vocabframe.corpus.sources import Source, Span
from vocabframe.corpus.streams import HashedBlocks, open_source
from vocabframe.errors import CorpusError


@dataclass(frozen=True)
class Split:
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
            whole.documents = 1 if self.one_document else whole.documents
        return whole


def split(source: Source, config: ReadConfig, cut: Cut | None, size: int) -> Split:
    """Spans of about `size` bytes, if the source is uncompressed UTF-8 text or JSON Lines."""
    form = format_of(source, config)
    one_document = form == "text" and not config.per_line
    if form in ("text", "json") and not by_suffix(source.path)[1]:
        try:
            if not (one_document and cut is None):
                return _survey(source, config, cut, size, form, one_document)
        except (CorpusError, OSError):
            pass  # reading it whole reports the fault, or skips it, in the usual way
    return Split([source])


def _survey(
    source: Source, config: ReadConfig, cut: Cut | None, size: int, form: str, one_document: bool
) -> Split:
    strict = Reading(SourceRecord(source.path), replace(config, on_error="fail"), cut)
    with open_source(source) as file:
        hashed = HashedBlocks(file, source, strict.block, None)
        head, blocks = encodings.peek(hashed, encodings.SNIFF)
        encoding, mark = encodings.detect(head, config.encoding)
        if encoding != "utf-8" or b"\0" in head or (form == "json" and not is_lines(head[mark:])):
            return Split([source])
        fields = _fields(source, config) if form == "json" else ()
        if form == "json" and not fields:
            return Split([source])
        data = encodings.to_utf8(blocks, encoding, mark)
        if one_document:
            parts = (p.data if isinstance(p, Part) else p for p in read_document(data, strict))
        else:
            parts = (lines for _, lines in line_blocks(data, strict))

        units, start, end, line, lines, digest = [], mark, mark, 1, 0, hashlib.sha256()
        for part in parts:
            digest.update(part)
            end, lines = end + len(part), lines + line_ends(part)
            if end - start >= size or end == source.size:
                span = Span(start, end, line, fields)
                units.append(
                    replace(source, size=end - start, sha256=digest.hexdigest(), span=span)
                )
                start, line, lines, digest = end, line + lines, 0, hashlib.sha256()
        whole = hashed.finish()
    if not units or start != hashed.size or source.sha256 not in (None, whole):
        return Split([source])
    return Split(units, whole, one_document)


def _fields(source: Source, config: ReadConfig) -> tuple[str, ...]:
    """The fields that the file's first records settle, if each of them holds text there."""
    reading = Reading(SourceRecord(source.path), config)
    for _ in read_file(source, reading):
        if reading.fields and reading.record.documents >= len(reading.fields):
            break
    return () if reading.record.null_rows and len(reading.fields) > 1 else reading.fields
