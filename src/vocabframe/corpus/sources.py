"""A file to read, and what its name says of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from vocabframe.corpus import urls
from vocabframe.settings import ReadConfig

STDIN = "-"
TABLES = ("parquet", "arrow")
_COMPRESSIONS = {
    **{"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd"},
    **{"bz2": "bz2", "xz": "xz"},
}
_FORMATS = {
    **{"jsonl": "json", "ndjson": "json", "json": "json", "csv": "csv", "tsv": "tsv"},
    **{"parquet": "parquet", "pq": "parquet", "arrow": "arrow", "feather": "arrow", "ipc": "arrow"},
    **{"wet": "wet", "zip": "zip", "tar": "tar"},
}
_MARKUP = re.compile(
    rf"\.(?:x?html?|xml|warc|srt|vtt|conllu)(?:\.(?:{'|'.join(_COMPRESSIONS)}))?$", re.IGNORECASE
)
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
    by: str | None


@dataclass(frozen=True)
class Member:
    """A file's place in an archive."""

    archive: "Source"
    place: int  # in a zip its index; in a tar, where its data begins
    check: int  # its CRC, or its tar header's checksum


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

    @property
    def announced(self) -> tuple[str, str | None]:
        """The format and the compression that the name announces."""
        return by_suffix(self._name)

    @property
    def is_markup(self) -> bool:
        return _MARKUP.search(self._name) is not None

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
        named = config.format
        return self.announced[0] if named is None else _FORMATS.get(named, named)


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
    name = path.rpartition("/")[2]
    return _announced(name[name.find(".") :] if "." in name else "")


@lru_cache(1024)  # many files share few endings
def _announced(ending: str) -> tuple[str, str | None]:
    _, *suffixes = _PAGE_CODEC.sub("", ending.lower()).split(".")
    if suffixes and suffixes[-1] in _PACKED_TARS:
        return "tar", _PACKED_TARS[suffixes[-1]]
    compression = _COMPRESSIONS.get(suffixes[-1]) if suffixes else None
    suffixes = suffixes[:-1] if compression else suffixes
    return _FORMATS.get(suffixes[-1] if suffixes else "", "text"), compression
