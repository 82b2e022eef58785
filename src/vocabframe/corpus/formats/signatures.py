"""What a file is by its first bytes, where its name would have it read as text."""

import re

from vocabframe.errors import Flag

_EXTRACT = "Take the text out of it first"
_WORKBOOK = f"If it is a workbook, pass {Flag('format', 'excel')}; else take its text out first"
_ARCHIVE = "Save it under a name that says so, such as corpus.zip or corpus.tar.gz"
_CONVERT = "Give its rows as Parquet or JSON Lines"
# A pipe has no suffix, and no plain text begins with one of these. zstd's second form is a frame
# to be skipped.
PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<xz>\xfd7zXZ\0)"
)
MARKUP = re.compile(rb"\s*<(?:\?xml |!doctype html|html[ >]|mediawiki )|WARC/1", re.IGNORECASE)
TABLES = ("a Parquet file", "an Arrow file")  # never passed over
_KINDS = [
    (rb"%PDF-\d", "a PDF", _EXTRACT),
    (rb"PAR1\x15", TABLES[0], f"Pass {Flag('format', 'parquet')}"),
    (rb"ARROW1\0", TABLES[1], f"Pass {Flag('format', 'arrow')}"),
    (rb"PK\x03\x04.*word/", "a Word document", _EXTRACT),
    (rb"PK\x03\x04.*ppt/", "a PowerPoint presentation", _EXTRACT),
    (rb"PK\x03\x04.{26}mimetypeapplication/epub", "an EPUB book", _EXTRACT),
    (
        rb"PK\x03\x04.{26}(?:mimetype|\[Content_Types|_rels/|docProps/|xl/)",
        "an Office file",
        _WORKBOOK,
    ),
    (rb"\xd0\xcf\x11\xe0", "a Word or Excel file", _WORKBOOK),
    (rb"PK\x03\x04|.{257}ustar(?:\x0000|  \0)", "an archive", _ARCHIVE),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", "Unpack it first"),
    (PACKED.pattern + rb"|BZh\d1AY&SY", "compressed", "Give it the suffix .gz, .zst, .xz or .bz2"),
    (rb"Obj\x01|ORC[\0-\x1f].*\0", "an Avro or ORC file", _CONVERT),
    (rb"SQLite format 3\0|.{8}DUCK.\0", "a database", _CONVERT),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.*\0|RIFF.{4}WEBP", "a picture", "Name files of text"),
]
_ANY = re.compile(b"|".join(b"(?P<_%d>%b)" % (n, k[0]) for n, k in enumerate(_KINDS)), re.DOTALL)


def kind_of(head: bytes) -> tuple[str, str] | None:
    """What a file that is no text is, and what to do with it."""
    found = _ANY.match(head)
    return _KINDS[int(str(found.lastgroup)[1:])][1:] if found else None
