"""One file from its bytes to its documents."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import IO

from vocabframe.config import ReadConfig
from vocabframe.corpus import encodings
from vocabframe.corpus.batches import Part, Piece
from vocabframe.corpus.delimited import read_delimited
from vocabframe.corpus.json_records import read_json
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.corpus.plain import read_document, read_lines
from vocabframe.corpus.reading import Reading
from vocabframe.corpus.sources import Source
from vocabframe.corpus.streams import (
    CutOffError,
    DamagedError,
    HashedBlocks,
    open_source,
    spool,
    unpack,
)
from vocabframe.corpus.tables import read_table_file
from vocabframe.errors import CorpusError, why

_COMPRESSIONS = {
    **{"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd"},
    **{"bz2": "bz2", "xz": "xz"},
}
_FORMATS = {
    **{"jsonl": "json", "ndjson": "json", "json": "json", "csv": "csv", "tsv": "tsv"},
    **{"parquet": "parquet", "pq": "parquet", "arrow": "arrow", "feather": "arrow", "ipc": "arrow"},
}
# A pipe has no suffix. These signatures are not valid UTF-8, so no plain text begins with one.
_SIGNATURES = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\0": "xz"}
_TABLES = ("parquet", "arrow")


def by_suffix(path: str) -> tuple[str, str | None]:
    """The format and the compression that a name announces."""
    _, *suffixes = path.rpartition("/")[2].lower().split(".")
    compression = _COMPRESSIONS.get(suffixes[-1]) if suffixes else None
    suffixes = suffixes[:-1] if compression else suffixes
    return _FORMATS.get(suffixes[-1] if suffixes else "", "text"), compression


def format_of(source: Source, config: ReadConfig) -> str:
    named = config.format
    return by_suffix(source.path)[0] if named is None else _FORMATS.get(named, named)


def read_file(
    source: Source, reading: Reading, advance: Callable[[int], None] | None = None
) -> Iterator[Piece]:
    """Yield a file's documents and fill in `reading.record`."""
    record, config = reading.record, reading.config
    if source.ignored:
        record.note("ignored", source.ignored)
        return
    form = format_of(source, config)
    rehearse = config.on_error != "fail" and _may_fail_late(source, reading, form)
    try:
        with open_source(source, seekable=rehearse or form in _TABLES) as file:
            sound = not rehearse or _rehearse(file, source, reading, form)
            blocks = HashedBlocks(file, source, reading.block, advance)
            if sound:
                yield from _read(file, blocks, source, reading, form)
            record.sha256, record.bytes = blocks.finish(), blocks.size
    except OSError as error:
        if record.documents:
            raise CorpusError(f"{source.path}: {why(error)}. Check the disk.") from error
        reading.reject(None, why(error), "Make it readable")
    if record.status == "partial" and not record.documents:
        record.status = "skipped"
    if source.sha256 and source.sha256 != record.sha256:
        raise CorpusError(
            f"{source.path} has changed: its SHA-256 is {record.sha256}, and {source.sha256} was "
            "expected. Restore the file, or make the manifest anew."
        )


def _may_fail_late(source: Source, reading: Reading, form: str) -> bool:
    """Whether a fault could spoil text that has already been handed on."""
    if source.span:
        return False
    in_parts = form == "text" and not reading.config.per_line and reading.cut is not None
    large = source.size is None or source.size > reading.block // 4  # decoding can widen text
    return by_suffix(source.path)[1] is not None or source.size is None or (in_parts and large)


def _rehearse(file: IO[bytes], source: Source, reading: Reading, form: str) -> bool:
    """Read a file once without counting, so that nothing of a skipped one is ever counted."""
    trial = replace(reading, record=SourceRecord(source.path))
    blocks = HashedBlocks(file, source, reading.block, None)
    if form == "text" and not reading.config.per_line:
        for _ in _read(file, blocks, source, trial, form):
            pass
    else:
        try:
            for _ in _unpacked(blocks, source, trial):
                pass
        except CutOffError:
            pass  # the records before the cut are whole
        except DamagedError as error:
            trial.reject(None, str(error), "")
    file.seek(0)
    if trial.record.status == "partial":
        reading.record.skipped_documents, reading.record.lines = 1, trial.record.lines[-1:]
        reading.record.note("partial", trial.record.reason or "")
    return trial.record.status != "partial"


def _read(
    file: IO[bytes], blocks: HashedBlocks, source: Source, reading: Reading, form: str
) -> Iterator[Piece]:
    read = _read_table if form in _TABLES else _read_text
    try:
        for piece in read(file, blocks, source, reading, form):
            if isinstance(piece, Part):
                reading.record.documents += not piece.more
            else:
                reading.record.documents += 1 if isinstance(piece, bytes) else len(piece)
            yield piece
    except DamagedError as error:
        reading.reject(None, str(error), "Fetch the file again")
    how = ["lines" if form == "text" and reading.config.per_line else form]
    how += [] if form in _TABLES else [reading.encoding]
    how += [json.dumps(field, ensure_ascii=False) for field in reading.fields]
    reading.record.reading = re.sub("[\ud800-\udfff]", "\ufffd", " ".join(how))


def _unpacked(blocks: Iterable[bytes], source: Source, reading: Reading) -> Iterator[bytes]:
    compression = by_suffix(source.path)[1]
    if source.size is None and compression is None and reading.config.encoding is None:
        head, blocks = encodings.peek(blocks, 6)
        compression = next((c for sign, c in _SIGNATURES.items() if head.startswith(sign)), None)
    return unpack(blocks, compression, reading.block)


def _read_table(
    file: IO[bytes], blocks: HashedBlocks, source: Source, reading: Reading, form: str
) -> Iterator[Piece]:
    packed = by_suffix(source.path)[1] is not None
    with spool(_unpacked(blocks, source, reading)) if packed else nullcontext(file) as table:
        try:
            yield from read_table_file(table, form, reading, source.named)
        finally:
            if not packed and not file.closed:
                file.seek(0)  # for the pass that hashes it


def _read_text(
    _: IO[bytes], blocks: HashedBlocks, source: Source, reading: Reading, form: str
) -> Iterator[Piece]:
    data = _unpacked(blocks, source, reading)
    if source.span:
        reading.first_line, reading.fields = source.span.first_line, source.span.fields
    else:
        head, data = encodings.peek(data, encodings.SNIFF)
        reading.encoding, mark = encodings.detect(head, reading.config.encoding)
        unannounced = not source.named and by_suffix(source.path)[0] in ("text", *_TABLES)
        if unannounced and encodings.is_binary(head, reading.encoding):
            reading.record.note("ignored", "binary")
            return iter(())
        data = encodings.to_utf8(data, reading.encoding, mark)
    if form == "json":
        return read_json(data, reading)
    if form != "text":
        return read_delimited(data, reading, tabs=form == "tsv")
    return (read_lines if reading.config.per_line else read_document)(data, reading)
