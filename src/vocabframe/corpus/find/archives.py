"""A zip or a tar as the folder that it holds."""

import posixpath
import stat
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import IO

from vocabframe.corpus import urls
from vocabframe.corpus.find import ignored
from vocabframe.corpus.find.trees import NO_FILE, NOWHERE, Tree, readable
from vocabframe.corpus.open.files import ZIP_ERRORS, open_archive, zip_blocks
from vocabframe.corpus.open.streams import CutOffError, DamagedError, blocks_of, peek
from vocabframe.corpus.sources import Member, Source
from vocabframe.errors import CorpusError, Flag, Place, system_reason

_DEEPEST = 200
_LINK = Source("", "", 0, ignored=NOWHERE)  # one that the library does not follow to a file


class ArchiveTree(Tree):
    """Paths begin with the archive's own. No member's name is ever a path on a disk."""

    def __init__(self, archive: Source, *, skips_links: bool) -> None:
        self._archive, self.root, self._skips_links = archive, archive.path, skips_links
        self._files: dict[str, Source] = {}
        self._heads: dict[Member | None, bytes] = {}  # those that show that files are to be ignored
        self._folders: dict[str, set[str]] = defaultdict(set)
        self.unread: list[Source] = []  # what the folder would not show
        if archive.size is None and not urls.is_url(archive.location):
            raise CorpusError(
                f"{Place(archive.path)}: an archive is read twice. Save it to a file first."
            )
        form = archive.announced[0]
        try:
            with open_archive(archive) as file:
                (self._list_zip if form == "zip" else self._list_tar)(file)
        except (DamagedError, tarfile.TarError, MemoryError, OverflowError, *ZIP_ERRORS) as error:
            fault = f"this is damaged or not {form} ({error})"
            if isinstance(error, DamagedError) or getattr(error, "errno", None):
                fault = system_reason(error)
            if not isinstance(error, CutOffError):  # a checksum vouches for all or for nothing
                self._folders.clear()
                self.unread.clear()
            self.unread.append(replace(archive, size=0, fault=fault))

    def names(self, folder: str) -> list[str]:
        return list(self._folders.get(folder, ()))

    def look(self, path: str) -> Source | None:
        if (found := self._files.get(path)) is _LINK and not self._skips_links:
            raise CorpusError(
                f"{Place(path)} is a link that leads to no file in its archive. Pass it over "
                f"with {Flag('exclude', posixpath.basename(path))}, or unpack the archive."
            )
        return found and replace(found, path=path, location=self.passed(path, "").location)

    def passed(self, path: str, reason: str) -> Source:
        return Source(path, self._archive.location + path[len(self.root) :], 0, ignored=reason)

    def head(self, path: str) -> bytes:
        found = self._files.get(path)
        return self._heads.get(found.member, b"") if found else b""

    def _list_zip(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file) as archive:
            for index, info in enumerate(archive.infolist()):
                name = info.filename.replace("\\", "/")  # as some Windows programs write it
                if not info.flag_bits & 0x800:  # macOS writes UTF-8 and does not say so
                    with suppress(UnicodeError):
                        name = name.encode("cp437").decode()
                if stat.S_ISLNK(info.external_attr >> 16):
                    self._add(name, _LINK)
                elif not name.endswith("/"):
                    member, blocks = (
                        Member(self._archive, index, info.CRC),
                        zip_blocks(archive, info),
                    )
                    self._add(name, self._file(name, info.file_size, member, blocks))

    def _list_tar(self, file: IO[bytes]) -> None:
        with tarfile.TarFile(fileobj=file, encoding="utf-8") as archive:
            while info := archive.next():
                member = Member(self._archive, info.offset_data, info.chksum)
                if info.issym() or info.islnk():
                    self._add(info.name, _LINK)
                elif info.issparse():
                    self._add(info.name, Source("", "", 0, fault="a sparse member cannot be read"))
                elif info.isreg():
                    found = self._file(
                        info.name, info.size, member, blocks_of(file, 2**16, info.size)
                    )
                    # Only a member that is all there is listed.
                    if _reaches(file, info.offset_data + info.size):
                        self._add(info.name, found)
                elif not info.isdir():
                    self._add(info.name, self.passed(self.root, NO_FILE))
                if not _reaches(file, archive.offset):
                    raise CutOffError("the tar is cut off")
            # tarfile takes a damaged or missing header for the end.
            if any(block.strip(b"\0") for block in blocks_of(file, 2**20)):
                raise DamagedError("this is damaged: more follows where the tar seems to end")
            if file.tell() < archive.offset + tarfile.BLOCKSIZE:
                raise CutOffError("the tar is cut off")
            by_place = {each.member.place: each for each in self._files.values() if each.member}
            for info in archive.getmembers():
                if self._files.get(path := self._path(info.name)) is _LINK:
                    with suppress(KeyError, RecursionError, AttributeError):
                        self._files[path] = by_place[archive.extractfile(info).raw.offset]  # type: ignore[union-attr]

    def _file(self, name: str, size: int, member: Member, blocks: Iterable[bytes]) -> Source:
        if ignored.may_be_marker(posixpath.basename(name)):
            head = peek(blocks, ignored.HEAD)[0]
            self._heads[member] = head if ignored.is_marker(head) else b""
        return Source("", "", size, member=member)

    def _add(self, name: str, source: Source) -> None:
        path = self._path(name)
        if path in self._files:
            self.unread.append(self.passed(path, "a later member has its name"))
        self._files[path] = source
        folder = path
        while folder != self.root:
            folder, _, child = folder.rpartition("/")
            self._folders[folder].add(child)
            if path in self._folders or folder in self._files:
                raise DamagedError(f"this is damaged: a file and a folder clash at {path}")

    def _path(self, name: str) -> str:
        """As tar does, leave out what would lead out of the folder."""
        steps = [step for step in readable(name).split("/") if step not in ("", ".", "..")]
        if len(steps) > _DEEPEST:
            raise DamagedError(f"its folders are nested more than {_DEEPEST} deep")
        return "/".join([self.root, *steps])


def _reaches(file: IO[bytes], end: int) -> bool:
    if file.tell() < end:
        file.seek(end - 1)
        file.read(1)
    return file.tell() >= end
