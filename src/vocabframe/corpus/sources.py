"""A file to read, and what its name says of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

from vocabframe.corpus import urls
from vocabframe.settings import ReadConfig

STDIN = "-"
TABLES = ("parquet", "arrow", "excel")  # read by seeking, and not as text
ARCHIVES = ("zip", "tar")
_COMPRESSIONS = {"gz": "gzip", "zst": "zstd"} | {n: n for n in ("gzip", "zstd", "bz2", "xz")}
_FORMATS = {
    **{"jsonl": "json", "ndjson": "json", "pq": "parquet", "feather": "arrow", "ipc": "arrow"},
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "excel"),
    **{name: name for name in ("json", "csv", "tsv", "parquet", "arrow", "wet", *ARCHIVES)},
}
_PACKED_TARS = {"tgz": "gzip", "tbz": "bz2", "tbz2": "bz2", "txz": "xz", "tzst": "zstd"}
_PAGE_CODEC = re.compile(r"(?<=\.parquet)\.(?:snappy|lz4|brotli)$")


class Announced(NamedTuple):
    """What a name says of its file."""

    form: str
    compression: str | None
    suffix: str  # in lower case; the one before that of the compression


@dataclass(frozen=True)
class Span:
    """Whole lines or words of a large file, which can be counted apart from the rest."""

    start: int
    end: int
    first_line: int
    fields: tuple[str, ...]
    count_field: str | None
    by: tuple[str, ...]


class Member(NamedTuple):
    """A file's place in an archive."""

    archive: "Source"
    place: int  # in a zip its index; in a tar, where its data begins
    check: int  # its CRC, or its tar header's checksum


class Key(NamedTuple):
    """A field with one value for a whole file, as its folder or a table's log gives it."""

    name: str
    value: Any
    kind: pa.DataType


class Recorded(NamedTuple):
    """How a file was read for a stored result. It is read so again, and no doubt stops that."""

    form: str | None  # None if it was passed over
    encoding: str | None = None
    fields: tuple[str, ...] = ()
    header_line: int | None = None
    quotes_are_text: bool = False
    has_keys: bool = False  # its folders' keys are part of its identity


class Source(NamedTuple):
    """A tuple, since a corpus may have millions and a frozen dataclass is slow to make."""

    path: str  # as the manifest shows it
    location: str  # an absolute path, or a URL with any credentials
    size: int | None  # None for a pipe, which can be read only once
    ignored: str | None = None  # why it is passed over unread
    named: bool = False  # asked for by name, and so never passed over
    sha256: str | None = None  # what its content must hash to
    span: Span | None = None
    member: Member | None = None
    fault: str | None = None  # why it cannot be read, if that showed when it was listed
    version: str | None = None  # of an object in a store, when it was listed
    table: str = ""  # files with the same one are shards, and share their text field
    keys: tuple[Key, ...] = ()
    delta_version: int | None = None  # of the Delta table whose log lists it
    recorded: Recorded | None = None

    def __repr__(self) -> str:
        return f"Source({self.path!r})"  # without credentials

    @property
    def name(self) -> str:
        """The path, without the other URLs of a chain."""
        chained = "::" in self.path and not self.member and urls.is_url(self.path)
        return urls.parts(self.path)[1] if chained else self.path

    @property
    def announced(self) -> Announced:
        return by_suffix(self.name)

    @property
    def folders(self) -> tuple[str, ...]:
        """The key=value folders on its path."""
        return tuple(re.findall(r"(?<![^/])[^/=]+=[^/]*(?=/)", self.name))

    @property
    def first_line(self) -> int:
        return self.span.first_line if self.span else 1

    @property
    def stored(self) -> "Source":
        """The file that holds it: its archive, or itself."""
        return self.member.archive if self.member else self

    def format(self, config: ReadConfig) -> str:
        if self.delta_version is not None:
            return "parquet"
        named = config.format or (self.recorded and (self.recorded.form or "text"))
        return _FORMATS.get(named, named) if named else self.announced.form


def together(sources: Sequence[Source]) -> list[list[int]]:
    """The sources' indexes, in groups that can each be read apart from the others.

    A packed tar is one group, or each member would unpack all that stands before it. So is an
    archive on a web server, which may not serve ranges.
    """
    groups: dict[object, list[int]] = {}
    for index, source in enumerate(sources):
        file = source.stored
        in_one_run = source.member and (file.announced.compression or urls.is_http(file.location))
        groups.setdefault(file.location if in_one_run else index, []).append(index)
    return list(groups.values())


def by_suffix(path: str) -> Announced:
    return _announced(path.rpartition("/")[2].partition(".")[2])


@lru_cache(1024)  # many files share few endings
def _announced(ending: str) -> Announced:
    *_, before, last = _PAGE_CODEC.sub("", f".{ending}".lower()).split(".")
    if last in _PACKED_TARS:
        return Announced("tar", _PACKED_TARS[last], "tar")
    suffix = before if last in _COMPRESSIONS else last
    return Announced(_FORMATS.get(suffix, "text"), _COMPRESSIONS.get(last), suffix)
