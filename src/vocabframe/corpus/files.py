"""One file from its bytes to its documents."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import IO

from vocabframe.corpus.batches import Piece
from vocabframe.corpus.formats import signatures
from vocabframe.corpus.formats.arrow import read_table_file
from vocabframe.corpus.formats.delimited import read_delimited
from vocabframe.corpus.formats.excel import read_workbook
from vocabframe.corpus.formats.html import visible_text
from vocabframe.corpus.formats.json import read_json
from vocabframe.corpus.formats.labels import check_plain, plain_labelled
from vocabframe.corpus.formats.plain import read_document, read_lines
from vocabframe.corpus.formats.wet import read_wet
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.corpus.open import encodings
from vocabframe.corpus.open.files import Opener, stamp
from vocabframe.corpus.open.streams import (
    CutOffError,
    DamagedError,
    HashedBlocks,
    changed,
    peek,
    source_blocks,
    spool,
    unpack,
    wrong_digest,
)
from vocabframe.corpus.reading import Reading, is_utf8
from vocabframe.corpus.sources import TABLES, Source
from vocabframe.errors import CorpusError, Place, system_reason
from vocabframe.settings import ReadConfig

# A byte-order mark, a Git LFS pointer, a PDF, or what may be markup or JSON Lines.
_NEEDS_A_LOOK = re.compile(rb"\xef\xbb\xbf|version https|%PDF|WARC|\s*[{<]")
_RECORDED_OPTIONS = {
    **dict.fromkeys(("csv", "tsv"), ("delimiter", "header", "quoting")),
    "excel": ("header", "sheet"),
}


def read_file(
    source: Source, reading: Reading, opener: Opener, advance: Callable[[int], None] | None = None
) -> Iterator[Piece]:
    """Yield a file's documents and fill in `reading.record`."""
    record = reading.record
    if source.ignored:
        record.note("ignored", source.ignored)
        return
    try:
        if source.fault:
            raise DamagedError(source.fault)
        yield from _File(source, reading).read(opener, advance)
    except DamagedError as error:  # of the archive that holds it
        if not record.skipped_documents:
            reading.reject(None, str(error), "Fetch the file again")
    except OSError as error:
        if record.documents:
            raise CorpusError(
                f"{Place(source.path)}: {system_reason(error)}. Check the disk."
            ) from error
        reading.reject(None, system_reason(error), "Make it readable")
    if record.status == "partial" and not record.documents:
        record.status = "skipped"
    if source.sha256 and source.sha256 != record.sha256:
        raise wrong_digest(source, record.sha256, source.sha256)


class _File:
    def __init__(self, source: Source, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self.compression = source.announced[1]
        self.form = source.format(reading.config)

    def read(self, opener: Opener, advance: Callable[[int], None] | None) -> Iterator[Piece]:
        source, reading, record = self.source, self.reading, self.reading.record
        rehearse = reading.config.on_error != "fail" and self._may_fail_late()
        with opener.open(source, seekable=rehearse or self.form in TABLES) as file:
            is_sound = not rehearse or self._rehearse(file)
            blocks = HashedBlocks(source_blocks(file, source, reading.block), advance)
            if is_sound:
                yield from self._documents(file, blocks)
            record.sha256, record.bytes = blocks.finish(), blocks.size
        if source.size not in (None, blocks.size):
            raise changed(source, blocks.size)

    def _may_fail_late(self) -> bool:
        """Whether a fault could spoil text that has already been handed on."""
        source, reading = self.source, self.reading
        if source.span:
            return False
        if self.compression or source.size is None:
            return True
        if source.member and source.member.archive.announced[0] == "zip":  # its CRC comes last
            return True
        in_parts = self.form == "text" and not reading.config.per_line and reading.cut is not None
        return in_parts and source.size > reading.block // 4  # decoding can widen text

    def _rehearse(self, file: IO[bytes]) -> bool:
        """Read a file once without counting, so that nothing of a skipped one is ever counted."""
        trial = replace(self.reading, record=SourceRecord(self.source.path))
        blocks = source_blocks(file, self.source, trial.block)
        if self.form == "html" or (self.form == "text" and not trial.config.per_line):
            for _ in _File(self.source, trial)._documents(file, blocks):
                pass
        else:
            try:
                for _ in self._unpacked(blocks):
                    pass
            except CutOffError:
                pass  # the records before the cut are whole
            except DamagedError as error:
                trial.reject(None, str(error), "")
        file.seek(0)
        if trial.record.status == "partial":
            record = self.reading.record
            record.skipped_documents, record.lines = 1, trial.record.lines[-1:]
            record.note("partial", trial.record.reason or "")
        return trial.record.status != "partial"

    def _documents(self, file: IO[bytes], blocks: Iterable[bytes]) -> Iterator[Piece]:
        try:
            pieces = self._table(file, blocks) if self.form in TABLES else self._text(blocks)
            yield from map(self.reading.counted, pieces)
        except DamagedError as error:
            self.reading.reject(None, str(error), "Fetch the file again")
        self.reading.record.reading = self._how()

    def _how(self) -> str:
        reading, config = self.reading, self.reading.config
        form = "lines" if self.form == "text" and config.per_line else self.form
        how = ["delta" if self.source.delta_version is not None else form]
        how += [] if self.form in TABLES else [reading.encoding]
        how += [json.dumps(field, ensure_ascii=False) for field in reading.fields]
        by = reading.by if len(reading.by) > 1 else "".join(reading.by)
        options: dict[str, object] = {"count": reading.count_field, "by": by}
        names = (*_RECORDED_OPTIONS.get(self.form, ()), "period")
        options |= {name: getattr(config, name) for name in names} | {"chat": reading.is_chat}
        if not reading.recorded or reading.recorded.has_keys:
            options["keys"] = [str(reading.keys[n].value) for n in reading.by if n in reading.keys]
        how += [f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in options.items() if v]
        return re.sub("[\ud800-\udfff]", "\ufffd", " ".join(how))

    def _unpacked(self, blocks: Iterable[bytes]) -> Iterable[bytes]:
        compression = self.compression
        if compression and self.form == "parquet":  # the name may tell of its pages' codec
            head, blocks = peek(blocks, 4)
            compression = None if head == b"PAR1" else compression
        elif self.source.size is None and not compression and not self.reading.config.encoding:
            head, blocks = peek(blocks, 6)
            compression = found.lastgroup if (found := signatures.PACKED.match(head)) else None
        return unpack(blocks, compression, self.reading.block) if compression else blocks

    def _table(self, file: IO[bytes], blocks: Iterable[bytes]) -> Iterator[Piece]:
        copied = self.compression or self.source.size is None
        with spool(self._unpacked(blocks)) if copied else nullcontext(file) as table:
            try:
                if self.form == "excel":
                    yield from read_workbook(table, self.reading)
                else:
                    yield from read_table_file(table, self.form, self.reading, self.source.named)
            finally:
                if not copied and not file.closed:
                    file.seek(0)  # for the pass that hashes it

    def _text(self, blocks: Iterable[bytes]) -> Iterator[Piece]:
        source, reading, config = self.source, self.reading, self.reading.config
        data = self._unpacked(blocks)
        if self.form == "wet":
            return read_wet(data, reading)
        if span := source.span:
            reading.first_line = span.first_line
            reading.fields = () if isinstance(reading.chat, str) else span.fields
            reading.count_field, reading.by = span.count_field, span.by
        else:
            head, data = peek(data, encodings.SNIFF)
            reading.encoding, mark = encodings.detect(head, reading.named_encoding)
            if not mark and not signatures.is_text(head, source, reading):
                return iter(())
            data = encodings.to_utf8(data, reading.encoding, mark)
        if self.form == "json":
            return read_json(data, reading)
        if self.form in ("csv", "tsv"):
            return read_delimited(data, reading, tabs=self.form == "tsv")
        check_plain(reading)
        if self.form == "html":
            pages = visible_text(data, replace(reading, cut=None))
            return (plain_labelled(page, 1, reading) for page in pages)
        if not span:
            data = signatures.checked_as_plain(data, source, config)
        if config.per_line:
            return read_lines(data, reading)
        return (plain_labelled(part, 1, reading) for part in read_document(data, reading))


def may_read_small(reading: Reading) -> bool:
    is_labelled = reading.beside or reading.carries or isinstance(reading.chat, str)
    return not (is_labelled or reading.config.encoding or reading.config.per_line)


def read_small(source: Source, config: ReadConfig, block: int) -> tuple[SourceRecord, bytes] | None:
    """The record and the one document that `read_file` would give, or None to leave it to that."""
    if source.ignored or source.member or source.span or source.sha256 or source.fault:
        return None
    if source.recorded and source.recorded.encoding != "utf-8":
        return None
    if not source.size or source.size > block or not os.path.isabs(source.location):
        return None
    if source.announced[1] or source.format(config) != "text":
        return None
    try:
        handle = os.open(source.location, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            before, data = stamp(handle), os.read(handle, source.size + 1)
            is_whole = len(data) == source.size and stamp(handle) == before
        finally:
            os.close(handle)
    except OSError:
        return None
    if not is_whole or b"\0" in data or _NEEDS_A_LOOK.match(data) or not is_utf8(data):
        return None
    digest = hashlib.sha256(data).hexdigest()
    return SourceRecord(source.path, digest, len(data), 1, reading="text utf-8", texts=1), data
