"""Folders on a disk, in a store or in an archive, shown alike so that one walk serves all."""

import io
import os
import stat
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, TypeAlias
from urllib.parse import unquote, urlsplit

from vocabframe.corpus import urls
from vocabframe.corpus.find.ignored import HEAD, head_of, marking_head
from vocabframe.corpus.open import remote
from vocabframe.corpus.open.files import ZIP_ERRORS, open_archive, zip_blocks
from vocabframe.corpus.open.streams import CutOffError, DamagedError, blocks_of
from vocabframe.corpus.sources import Member, Source
from vocabframe.errors import CorpusError, Flag, Place, system_reason

LINK = "a link that cannot be followed within its archive"
_DEEPEST, _HEADER_ROOM = 200, 2**13
NOWHERE, NO_FILE = "a link that loops or leads nowhere", "not a regular file"
# Each kind of tree gives the `entries` of a folder, whose path ends in a slash or is empty; a path
# as one that is `passed` over; and the `head` of a file that may mark others as no corpus.
Tree: TypeAlias = "LocalTree | RemoteTree | ArchiveTree"
Entry = tuple[str, Source | None]  # a name in a folder, and its file, or None for a folder


def readable(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "backslashreplace")


def unreadable(path: object, error: Exception) -> CorpusError:
    return CorpusError(f"{Place(path)}: {system_reason(error)}. Check the path.")


class LocalTree:
    exists = staticmethod(os.path.lexists)

    def entries(self, folder: str) -> Iterator[Entry]:
        place = os.path.join(_absolute(folder), "")
        try:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(place) as found:
                yield from ((entry.name, self._file(folder + entry.name, entry)) for entry in found)
        except (OSError, ValueError) as error:
            raise unreadable(folder, error) from error

    def _file(self, path: str, entry: os.DirEntry[str]) -> Source | None:
        if entry.is_symlink() and not os.path.exists(entry):
            return self.passed(path, NOWHERE)
        if entry.is_dir():
            loops = entry.is_symlink() and _leads_back(Path(entry))
            return self.passed(path, "a link that loops") if loops else None
        try:
            size = entry.stat().st_size
        except OSError as error:
            return Source(readable(path), entry.path, 0, fault=system_reason(error))
        return Source(readable(path), entry.path, size, None if entry.is_file() else NO_FILE)

    def look(self, path: str) -> Source | None:
        """The file or pipe at a path, or None for a folder."""
        try:
            size = os.stat(path).st_size
        except (OSError, ValueError) as error:
            raise unreadable(path, error) from error
        file = Source(readable(path), _absolute(path), size if os.path.isfile(path) else None)
        return None if os.path.isdir(path) else file

    def passed(self, path: str, reason: str) -> Source:
        return Source(readable(path), os.path.abspath(path), 0, reason)

    def head(self, file: Source) -> bytes:
        return head_of(file.location)


def _absolute(path: str) -> str:
    """After a link, `..` is the folder above the one that it leads to."""
    return os.path.realpath(path) if ".." in path.split("/") else os.path.abspath(path)


def _leads_back(link: Path) -> bool:
    """Whether it leads to a folder on the way to itself, or above one."""
    return any(folder.resolve().is_relative_to(link.resolve()) for folder in link.parents)


class RemoteTree:
    """Paths are URLs, so that each keeps its host, its credentials and the rest of its chain."""

    def __init__(self, url: str) -> None:
        self._before, self.root, self._after = urls.parts(url)
        remote.system_of(url)[0].invalidate_cache()

    def exists(self, path: str) -> bool:
        with remote.asking(self._url(path)) as (system, inner):
            return bool(system.exists(inner))

    def entries(self, folder: str) -> Iterator[Entry]:
        infos: list[Any] = []
        with remote.asking(self._url(folder)) as (system, inner):
            with suppress(FileNotFoundError, NotADirectoryError):
                infos = system.ls(inner, detail=True)
            own = inner.strip("/")
            for info in infos:
                if info["name"].strip("/") != own:
                    name = info["name"].rstrip("/").rpartition("/")[2]
                    yield name, self._file(folder + name, info)
                elif info["type"] == "directory":  # its own marker, or keys with "//" in them
                    for key, doubled in system.find(inner, detail=True).items():
                        if (name := key[len(own) + 1 :]).startswith("/"):
                            yield name, self._file(folder + name, doubled)

    def look(self, path: str) -> Source | None:
        with remote.asking(self._url(path)) as (system, inner):
            return None if path.endswith("/") else self._file(path, system.info(inner))

    def _file(self, path: str, info: Any) -> Source | None:
        url = self._url(path)
        file = Source(urls.shown(url), url, info["size"], version=remote.version_of(info))
        return None if info["type"] == "directory" else file

    def passed(self, path: str, reason: str) -> Source:
        return Source(urls.shown(url := self._url(path)), url, 0, reason)

    def head(self, file: Source) -> bytes:
        with io.BufferedReader(remote.RemoteFile(file)) as opened:
            return opened.read(HEAD)

    def _url(self, path: str) -> str:
        return self._before + path + self._after


def web_file(url: str) -> Source:
    """HTTP has no folders, and an index page need not link to all that one holds."""
    path, info = urlsplit(own := urls.parts(url)[1]).path, {}
    if path.strip("/") and not path.endswith("/") and "*" not in path:
        with remote.asking(url) as (system, inner):
            info = system.info(inner)
    if not info or unquote(urlsplit(info.get("url", own)).path) == f"{unquote(path)}/":
        raise CorpusError(
            f"{Place(urls.shown(url))} is a folder or a glob on a web server, which cannot be "
            f"listed reliably. Put its files' URLs in a file, one a line, for {Flag('manifest')}."
        )
    return Source(urls.shown(url), url, info["size"], version=remote.version_of(info))


class ArchiveTree:
    """Paths begin with the archive's own. No member's name is ever a path on a disk."""

    def __init__(self, archive: Source) -> None:
        self._archive, self.root = archive, archive.path
        self._folders: dict[str, dict[str, Source | None]] = defaultdict(dict)
        self._heads: dict[Member | None, bytes] = {}
        self.unread: list[Source] = []  # what the folder would not show
        if archive.size is None and not urls.is_url(archive.location):
            raise CorpusError(f"{Place(self.root)}: an archive is read twice. Save it to a file.")
        form = archive.announced.form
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
            self.unread.append(archive._replace(size=0, fault=fault))

    def entries(self, folder: str) -> Iterator[Entry]:
        return ((name.rstrip("/"), file) for name, file in self._folders.get(folder, {}).items())

    def passed(self, path: str, reason: str | None) -> Source:
        return Source(path, self._archive.location + path[len(self.root) :], 0, reason)

    def head(self, file: Source) -> bytes:
        return self._heads.get(file.member, b"")

    def _list_zip(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file) as archive:
            for index, info in enumerate(archive.infolist()):
                name = info.filename.replace("\\", "/")  # as some Windows programs write it
                if not info.flag_bits & 0x800:  # macOS writes UTF-8 and does not say so
                    with suppress(UnicodeError):
                        name = name.encode("cp437").decode()
                if stat.S_ISLNK(info.external_attr >> 16):
                    self._add(name, ignored=LINK)
                elif not name.endswith("/"):
                    member = self._member(name, index, info.CRC, zip_blocks(archive, info))
                    self._add(name, size=info.file_size, member=member)

    def _list_tar(self, file: IO[bytes]) -> None:
        room = 2**20  # for headers, and more with each member

        def read(size: int) -> bytes:  # tarfile would hold headers of any size
            nonlocal room
            if size < 0 or (room := room - size) < 0:
                raise DamagedError("this is damaged: its members' headers are far too long")
            return file.read(size)

        bounded: Any = SimpleNamespace(read=read, seek=file.seek, tell=file.tell)
        archive: Any = tarfile.TarFile(fileobj=bounded, encoding="utf-8")
        files: dict[int, dict[str, Any]] = {}  # by where their data begins
        for info in archive:
            room += _HEADER_ROOM
            if info.issym() or info.islnk():
                self._add(info.name, ignored=LINK)
            elif info.issparse():
                self._add(info.name, fault="a sparse member cannot be read")
            elif info.isreg():
                start, blocks = info.offset_data, blocks_of(file, 2**16, info.size)
                member = self._member(info.name, start, info.chksum, blocks)
                _skip_to(file, start + info.size)  # only a member that is all there is listed
                files[start] = {"size": info.size, "member": member}
                self._add(info.name, **files[start])
            elif not info.isdir():
                self._add(info.name, ignored=NO_FILE)
            _skip_to(file, archive.offset)
        # tarfile takes a damaged or missing header for the end.
        if any(block.strip(b"\0") for block in blocks_of(file, 2**20)):
            raise DamagedError("this is damaged: more follows where the tar seems to end")
        _skip_to(file, archive.offset + tarfile.BLOCKSIZE)
        for info in archive:
            folder, name = self._home(info.name)
            if (link := self._folders[folder].get(name)) and link.ignored == LINK:
                with suppress(KeyError, RecursionError, AttributeError):
                    target = files[archive.extractfile(info).raw.offset]
                    self._folders[folder][name] = link._replace(ignored=None, **target)

    def _member(self, name: str, place: int, check: int, blocks: Iterable[bytes]) -> Member:
        member = Member(self._archive, place, check)
        if head := marking_head(name.rpartition("/")[2], blocks):
            self._heads[member] = head
        return member

    def _add(self, name: str, **facts: Any) -> None:
        folder, name = self._home(name)
        if name in self._folders[folder]:
            self.unread.append(self.passed(folder + name, "a later member has its name"))
        self._folders[folder][name] = self.passed(folder + name, None)._replace(**facts)

    def _home(self, name: str) -> tuple[str, str]:
        """A member's folder, now listed, and its name there. As in tar, `..` is left out."""
        *steps, name = [s for s in readable(name).split("/") if s not in ("", ".", "..")] or ["_"]
        if len(steps) > _DEEPEST:
            raise DamagedError(f"its folders are nested more than {_DEEPEST} deep")
        folder = f"{self.root}/"
        for step in steps:
            self._folders[folder][f"{step}/"] = None
            folder += f"{step}/"
        return folder, name


def _skip_to(file: IO[bytes], end: int) -> None:
    if file.tell() < end:
        file.seek(end - 1)
        if not file.read(1):
            raise CutOffError("the tar is cut off")
