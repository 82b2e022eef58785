"""One file from its bytes to its documents."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import IO

from vocabframe.corpus.batches import Batch
from vocabframe.corpus.formats import signatures
from vocabframe.corpus.formats.arrow import read_arrow
from vocabframe.corpus.formats.delimited import read_delimited
from vocabframe.corpus.formats.excel import read_workbook
from vocabframe.corpus.formats.json import read_json
from vocabframe.corpus.formats.plain import read_plain
from vocabframe.corpus.formats.records import documents
from vocabframe.corpus.formats.wet import read_wet
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.corpus.open import encodings, streams
from vocabframe.corpus.open.files import Opener, check_digest, stamp
from vocabframe.corpus.open.streams import Advance, CutOffError, DamagedError, peek, source_blocks
from vocabframe.corpus.reading import Reading, is_utf8, without_surrogates
from vocabframe.corpus.sources import TABLES, Source
from vocabframe.errors import system_reason
from vocabframe.settings import ReadConfig

# A byte-order mark, a Git LFS pointer, a PDF, or what may be markup or JSON Lines.
_NEEDS_A_LOOK = re.compile(rb"\xef\xbb\xbf|version https|%PDF|WARC|\s*[{<]")
_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_RECORDED_OPTIONS = {
    **dict.fromkeys(("csv", "tsv"), ("delimiter", "header", "quoting")),
    "excel": ("header", "sheet"),
}


def read_file(reading: Reading, opener: Opener, advance: Advance = None) -> Iterator[Batch]:
    """Yield a file's documents and fill in `reading.record`."""
    source, record = reading.source, reading.record
    if source.ignored:
        record.note("ignored", source.ignored)
        return
    form = source.format(reading.config)
    rehearses = reading.config.on_error != "fail" and _may_fail_late(reading, form)
    try:
        if source.fault:
            raise DamagedError(source.fault)
        with opener.open(source, seekable=rehearses or form in TABLES) as file:
            is_sound = not rehearses or _rehearse(file, reading, form)
            blocks = streams.HashedBlocks(source_blocks(file, source, reading.block), advance)
            if is_sound:
                yield from _documents(file, blocks, reading, form)
            record.sha256, record.bytes = blocks.finish(), blocks.size
        if source.size not in (None, blocks.size):
            raise streams.changed(source, blocks.size)
    except DamagedError as error:  # of the archive that holds it
        if not record.skipped_documents:
            reading.reject(None, str(error), "Fetch the file again")
    except OSError as error:
        if record.documents:
            raise reading.error(f"{system_reason(error)}. Check the disk.") from error
        reading.reject(None, system_reason(error), "Make it readable")
    if record.status == "partial" and not record.documents:
        record.status = "skipped"
    check_digest(source, record.sha256 or "unknown")


def _may_fail_late(reading: Reading, form: str) -> bool:
    """Whether a fault could spoil text that has already been handed on."""
    source = reading.source
    in_zip = source.member and source.stored.announced.form == "zip"  # its CRC comes last
    if source.announced.compression or source.size is None or in_zip:
        return True
    in_parts = form == "text" and not (reading.config.per_line or source.span) and reading.cut
    return bool(in_parts) and source.size > reading.block // 4  # decoding can widen text


def _rehearse(file: IO[bytes], reading: Reading, form: str) -> bool:
    """Read a file once without counting, so that nothing of a skipped one is ever counted."""
    trial, blocks = replace(reading), source_blocks(file, reading.source, reading.block)
    is_one = form == "html" or (form == "text" and not reading.config.per_line)
    try:
        with suppress(CutOffError):  # the records before the cut are whole
            for _ in _documents(file, blocks, trial, form) if is_one else _unpacked(blocks, trial):
                pass
    except DamagedError as error:
        trial.reject(None, str(error), "")
    file.seek(0)
    if is_bad := trial.record.status == "partial":
        reading.record.skipped_documents, reading.record.lines = 1, trial.record.lines[-1:]
        reading.record.note("partial", trial.record.reason or "")
    return not is_bad


def _documents(
    file: IO[bytes], blocks: Iterable[bytes], reading: Reading, form: str
) -> Iterator[Batch]:
    try:
        batches = _table(file, blocks, reading, form) if form in TABLES else _text(blocks, reading)
        yield from map(reading.counted, batches)
    except DamagedError as error:
        reading.reject(None, str(error), "Fetch the file again")
    reading.record.reading = _how(reading, form)


def _how(reading: Reading, form: str) -> str:
    """For the manifest, and so for `corpus_id`: all that made these documents of those bytes."""
    config, name = reading.config, "lines" if form == "text" and reading.config.per_line else form
    how = ["delta" if reading.source.delta_version is not None else name]
    how += [] if form in TABLES else [reading.encoding]
    how += [json.dumps(field, ensure_ascii=False) for field in reading.fields]
    by = reading.by if len(reading.by) > 1 else "".join(reading.by)
    options: dict[str, object] = {"count": reading.count_field, "by": by}
    names = (*_RECORDED_OPTIONS.get(form, ()), "period")
    options |= {name: getattr(config, name) for name in names} | {"chat": reading.is_chat}
    if not reading.recorded or reading.recorded.has_keys:
        options["keys"] = [str(reading.keys[n].value) for n in reading.by if n in reading.keys]
    how += [f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in options.items() if v]
    return without_surrogates(" ".join(how))


def _unpacked(blocks: Iterable[bytes], reading: Reading) -> Iterable[bytes]:
    source, config = reading.source, reading.config
    compression, (head, blocks) = source.announced.compression, peek(blocks, 6)
    if head.startswith(b"PAR1") and source.format(config) == "parquet":
        return blocks  # its name may tell of its pages' codec
    if source.size is None and not compression and not config.encoding:
        compression = found.lastgroup if (found := signatures.PACKED.match(head)) else None
    return streams.unpack(blocks, compression, reading.block) if compression else blocks


def _table(
    file: IO[bytes], blocks: Iterable[bytes], reading: Reading, form: str
) -> Iterator[Batch]:
    is_copied = reading.source.announced.compression or reading.source.size is None
    reading.unit = "row"
    with streams.spool(_unpacked(blocks, reading)) if is_copied else nullcontext(file) as table:
        try:
            if form == "excel":
                yield from read_workbook(table, reading)
            else:
                yield from documents(read_arrow(table, form, reading), reading)
        finally:
            if not is_copied and not file.closed:
                file.seek(0)  # for the pass that hashes it


def _text(blocks: Iterable[bytes], reading: Reading) -> Iterator[Batch]:
    data, form = _unpacked(blocks, reading), reading.source.format(reading.config)
    if form == "wet":
        return documents(read_wet(data, reading), reading)
    if span := reading.source.span:
        reading.fields = () if isinstance(reading.chat, str) else span.fields
        reading.count_field, reading.by = span.count_field, span.by
    else:
        head, data = peek(data, encodings.SNIFF)
        named, recorded = reading.config.encoding, reading.recorded
        is_open = named in (None, "utf-16", "utf-32")  # a manifest has the byte order too
        named = recorded.encoding if recorded and is_open else named
        reading.encoding, mark = encodings.detect(head, named)
        if not mark and not signatures.is_text(head, reading):
            return iter(())
        data = signatures.checked_as_plain(encodings.to_utf8(data, reading.encoding, mark), reading)
    if form == "json":
        return documents(read_json(data, reading), reading)
    return (read_delimited if form in ("csv", "tsv") else read_plain)(data, reading)


def read_small(source: Source, config: ReadConfig, block: int) -> tuple[SourceRecord, bytes] | None:
    """The record and the one document that `read_file` would give, or None to leave it to that."""
    if source.ignored or source.member or source.span or source.sha256 or source.fault:
        return None
    if source.size is None or source.size > block or "://" in source.location:
        return None
    is_recoded = source.recorded and source.recorded.encoding != "utf-8"
    if is_recoded or source.announced.compression or source.format(config) != "text":
        return None
    try:
        handle = os.open(source.location, _READ_ONLY)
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
