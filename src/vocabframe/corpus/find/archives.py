"""A zip or a tar as the folder that it holds."""

import stat
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import IO, Any

from vocabframe.corpus import urls
from vocabframe.corpus.find.ignored import marking_head
from vocabframe.corpus.find.trees import NO_FILE, Entry, readable
from vocabframe.corpus.open.files import ZIP_ERRORS, open_archive, zip_blocks
from vocabframe.corpus.open.streams import CutOffError, DamagedError, blocks_of
from vocabframe.corpus.sources import Member, Source
from vocabframe.errors import CorpusError, Place, system_reason

LINK = "a link that cannot be followed within its archive"
_DEEPEST, _LONGEST_HEADER = 200, 2**20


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
        def read(size: int) -> bytes:  # tarfile would hold a header of any size
            if not 0 <= size <= _LONGEST_HEADER:
                raise DamagedError(f"this is damaged: a member's header has {size:,} bytes")
            return file.read(size)

        bounded: Any = SimpleNamespace(read=read, seek=file.seek, tell=file.tell)
        archive: Any = tarfile.TarFile(fileobj=bounded, encoding="utf-8")
        files: dict[int, dict[str, Any]] = {}  # by where their data begins
        for info in archive:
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
