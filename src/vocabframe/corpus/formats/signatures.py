"""What a file is by its first bytes, where its name would have it read as text."""

import re
from collections.abc import Iterable

from vocabframe.corpus.formats.json import HEAD, whole_records
from vocabframe.corpus.open.encodings import has_many_nuls
from vocabframe.corpus.open.streams import peek
from vocabframe.corpus.reading import Reading
from vocabframe.corpus.sources import TABLES
from vocabframe.errors import CorpusError, Flag, Place

_EXTRACT = "Take the text out of it first"
_WORKBOOK = f"If it is a workbook, pass {Flag('format', 'excel')}; else take its text out first"
_ARCHIVE = "Save it under a name that says so, such as corpus.zip or corpus.tar.gz"
_CONVERT = "Give its rows as Parquet or JSON Lines"
# A pipe has no suffix, and no plain text begins with one of these. zstd's second form is a frame
# to be skipped.
PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<xz>\xfd7zXZ\0)"
)
_MARKUP = re.compile(rb"\s*<(?:\?xml |!doctype html|html[ >]|mediawiki )|WARC/1", re.IGNORECASE)
_TABLES = ("a Parquet file", "an Arrow file")  # never passed over
_TEXT_SUFFIXES = ("txt", "text", "md", "rst")  # never passed over either
_KINDS = [
    (rb"%PDF-\d", "a PDF", _EXTRACT),
    (rb"PAR1\x15", _TABLES[0], f"Pass {Flag('format', 'parquet')}"),
    (rb"ARROW1\0", _TABLES[1], f"Pass {Flag('format', 'arrow')}"),
    (rb"PK\x03\x04.*word/", "a Word document", _EXTRACT),
    (rb"PK\x03\x04.*ppt/", "a PowerPoint presentation", _EXTRACT),
    (rb"PK\x03\x04.{26}mimetypeapplication/epub", "an EPUB book", _EXTRACT),
    (rb"PK\x03\x04.{26}(?:mimetype|\[Content_T|_rels/|docProps/|xl/)", "an Office file", _WORKBOOK),
    (rb"\xd0\xcf\x11\xe0", "a Word or Excel file", _WORKBOOK),
    (rb"PK\x03\x04|.{257}ustar(?:\x0000|  \0)", "an archive", _ARCHIVE),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", "Unpack it first"),
    (PACKED.pattern + rb"|BZh\d1AY&SY", "compressed", "Give it the suffix .gz, .zst, .xz or .bz2"),
    (rb"Obj\x01|ORC[\0-\x1f].*\0", "an Avro or ORC file", _CONVERT),
    (rb"SQLite format 3\0|.{8}DUCK.\0", "a database", _CONVERT),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.*\0|RIFF.{4}WEBP", "a picture", "Name files of text"),
]


def is_text(head: bytes, reading: Reading) -> bool:
    """Of a file without a byte-order mark. If not, it is passed over or rejected."""
    if (source := reading.source).recorded and source.recorded.form:
        return True
    kind = next((rest for sign, *rest in _KINDS if re.match(sign, head, re.DOTALL)), None)
    encoding = reading.encoding
    is_binary = b"\0" in head and not encoding.startswith(("utf-16", "utf-32"))
    is_stated = reading.config.encoding and encoding == "utf-8"
    is_meant = source.named or source.announced.suffix in _TEXT_SUFFIXES
    is_meant |= source.announced.form not in ("text", *TABLES)
    is_meant |= bool(kind and kind[0] in _TABLES and not reading.config.format)
    if (kind or is_binary) and (source.recorded or not is_meant):
        reading.record.note("ignored", "binary")
    elif kind:
        reading.reject(None, f"this is {kind[0]}, and not text", kind[1])
    elif is_binary and has_many_nuls(head) and not is_stated:
        advice = f"Name its encoding, as in {Flag('encoding', 'utf-16-le')} or utf-8"
        reading.reject(None, "this has NUL bytes, as UTF-16 and binary files do", advice)
    elif head and encoding in ("utf-16", "utf-32"):
        advice = f"Name its byte order, as in {Flag('encoding', f'{encoding}-le')}"
        reading.reject(None, "this has no byte-order mark", advice)
    else:
        return True
    return False


def checked_as_plain(data: Iterable[bytes], reading: Reading) -> Iterable[bytes]:
    """The same blocks, unless what only its name makes plain text is markup or JSON Lines."""
    source = reading.source
    if reading.config.format or source.recorded or source.announced.form != "text":
        return data
    head, data = peek(data, 256)
    if not source.announced.suffix.isalpha() and _MARKUP.match(head):
        raise markup_error(source.path)
    if re.match(rb'\s*\{ *"', head):
        head, data = peek(data, HEAD)
        if all(whole_records(head, 5)):
            raise reading.error(
                "it is plain text by its name, but its lines are JSON objects. "
                f"Pass {Flag('format', 'jsonl')}, or {Flag('format', 'text')} to count them so."
            )
    return data


def markup_error(path: str) -> CorpusError:
    return CorpusError(
        f"{Place(path)} holds markup. Pass {Flag('format', 'text')} to count that too, as for "
        f"source code, or {Flag('format', 'html')} for the text that a web page shows. From "
        "other markup, take the text out first."
    )
