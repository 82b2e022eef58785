"""A file to read, and what its name says of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import pyarrow as pa

from vocabframe.corpus import urls
from vocabframe.settings import ReadConfig

STDIN = "-"
TABLES = ("parquet", "arrow", "excel")  # read by seeking, and not as text
_COMPRESSIONS = {
    **{"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd"},
    **{"bz2": "bz2", "xz": "xz"},
}
_FORMATS = {
    **{"jsonl": "json", "ndjson": "json", "json": "json", "csv": "csv", "tsv": "tsv"},
    **{"parquet": "parquet", "pq": "parquet", "arrow": "arrow", "feather": "arrow", "ipc": "arrow"},
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "excel"),
    **{"wet": "wet", "zip": "zip", "tar": "tar"},
}
# Wikipedia's dumps end like pages-articles1.xml-p1p41242.bz2.
_MARKUP = re.compile(r"x?html?|xml(?:-p\d+p\d+)?|warc|srt|vtt|conllu|rtf")
_FOLDER = re.compile(r"(?<![^/])[^/=]+=[^/]*(?=/)")
_PACKED_TARS = {"tgz": "gzip", "tbz": "bz2", "tbz2": "bz2", "txz": "xz", "tzst": "zstd"}
_PAGE_CODEC = re.compile(r"(?<=\.parquet)\.(?:snappy|lz4|brotli)$")


@dataclass(frozen=True)
class Span:
    """Whole lines or words of a large file, which can be counted apart from the rest."""

    start: int
    end: int
    first_line: int
    fields: tuple[str, ...]
    count_field: str | None
    by: tuple[str, ...]


@dataclass(frozen=True)
class Member:
    """A file's place in an archive."""

    archive: "Source"
    place: int  # in a zip its index; in a tar, where its data begins
    check: int  # its CRC, or its tar header's checksum


@dataclass(frozen=True)
class Key:
    """A field with one value for a whole file, as its folder or a table's log gives it."""

    name: str
    value: Any
    kind: pa.DataType


@dataclass(frozen=True)
class Recorded:
    """How a file was read for a stored result. It is read so again, and no doubt stops that."""

    form: str | None  # None if it was passed over
    encoding: str | None = None
    fields: tuple[str, ...] = ()
    header_line: int | None = None
    has_keys: bool = False  # its folders' keys are part of its identity


@dataclass(frozen=True)
class Source:
    path: str  # as the manifest shows it
    location: str = field(repr=False)  # an absolute path, or a URL with any credentials
    size: int | None  # None for a pipe, which can be read only once
    named: bool = False  # asked for by name, and so never passed over
    ignored: str | None = None  # why it is passed over unread
    sha256: str | None = None  # what its content must hash to
    span: Span | None = None
    member: Member | None = None
    fault: str | None = None  # why an archive, or this part of one, cannot be read
    version: str | None = None  # of an object in a store, when it was listed
    table: str = ""  # files with the same one are shards, and share their text field
    keys: tuple[Key, ...] = ()
    delta_version: int | None = None  # of the Delta table whose log lists it
    recorded: Recorded | None = None

    @property
    def announced(self) -> tuple[str, str | None]:
        """The format and the compression that the name announces."""
        return by_suffix(self._name)

    @property
    def is_markup(self) -> bool:
        return _MARKUP.fullmatch(self.suffix) is not None

    @property
    def suffix(self) -> str:
        """In lower case, and without that of its compression."""
        return _announced(_ending(self._name))[2]

    @property
    def folders(self) -> tuple[str, ...]:
        """The key=value folders on its path."""
        return tuple(_FOLDER.findall(self._name))

    @property
    def _name(self) -> str:
        chained = "::" in self.path and not self.member and urls.is_url(self.path)
        return urls.parts(self.path)[1] if chained else self.path

    @property
    def is_archive(self) -> bool:
        return self.announced[0] in ("zip", "tar")

    @property
    def stored(self) -> "Source":
        """The file that holds it: its archive, or itself."""
        return self.member.archive if self.member else self

    def format(self, config: ReadConfig) -> str:
        named = config.format or (self.recorded and (self.recorded.form or "text"))
        if self.delta_version is not None:
            return "parquet"
        return _FORMATS.get(named, named) if named else self.announced[0]


def together(sources: Sequence[Source]) -> list[list[int]]:
    """The sources' indexes, in groups that can each be read apart from the others.

    A packed tar is one group, or each member would unpack all that stands before it. So is an
    archive on a web server, which may not serve ranges.
    """
    groups: dict[object, list[int]] = {}
    for index, source in enumerate(sources):
        archive = source.member.archive if source.member else None
        in_one_run = archive and (archive.announced[1] or urls.is_http(archive.location))
        groups.setdefault(archive.location if archive and in_one_run else index, []).append(index)
    return list(groups.values())


def by_suffix(path: str) -> tuple[str, str | None]:
    return _announced(_ending(path))[:2]


def _ending(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[2]


@lru_cache(1024)  # many files share few endings
def _announced(ending: str) -> tuple[str, str | None, str]:
    """The format, the compression and the suffix before that."""
    *_, before, last = _PAGE_CODEC.sub("", f".{ending}".lower()).split(".")
    if last in _PACKED_TARS:
        return "tar", _PACKED_TARS[last], "tar"
    suffix = before if last in _COMPRESSIONS else last
    return _FORMATS.get(suffix, "text"), _COMPRESSIONS.get(last), suffix
