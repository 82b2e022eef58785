"""Opens files, pipes, URLs and archives' members. A change during the reading stops the run."""

import copy
import io
import os
import stat
import sys
import tempfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import IO, Any, cast

from vocabframe.corpus import urls
from vocabframe.corpus.open.remote import RemoteFile
from vocabframe.corpus.open.streams import (
    UNPACKING_ERRORS,
    BlockFile,
    DamagedError,
    HashedBlocks,
    blocks_of,
    changed,
    no_room,
    peek,
    spool,
    unpack,
    wrong_digest,
)
from vocabframe.corpus.sources import STDIN, Member, Source
from vocabframe.errors import CorpusError, Flag, Place

_LFS = b"version https://git-lfs.github.com/spec/v1"
_STEP = 2**20
_HEADER = 512  # of a tar's member
ZIP_ERRORS = (zipfile.BadZipFile, EOFError, RuntimeError, ValueError, *UNPACKING_ERRORS)


@contextmanager
def open_file(source: Source) -> Iterator[IO[bytes]]:
    file, has_changed = _open(source)
    with file:
        try:
            if source.size is None or len(_LFS) < source.size < 1024:
                refuse_pointer(source, file.peek(1024))
            yield file
        except Exception:
            if has_changed():  # which is then the likelier cause
                raise changed(source) from None
            raise
        if has_changed():
            raise changed(source)


def refuse_pointer(source: Source, head: bytes) -> None:
    if head.startswith(_LFS) and b"\noid sha256:" in head and not source.span:
        raise CorpusError(
            f"{Place(source.path)} is a Git LFS pointer, and not the file that it stands for. "
            f"Run `git lfs pull`, or pass it over with {Flag('exclude')}."
        )


def _open(source: Source) -> tuple["io.BufferedReader[Any]", Callable[[], bool]]:
    if urls.is_url(source.location):
        remote = RemoteFile(source)
        return io.BufferedReader(remote, 2**16 if source.is_archive else 2**23), remote.has_changed
    if source.location != STDIN:
        try:
            file = io.BufferedReader(io.FileIO(source.location))
        except FileNotFoundError:  # it was listed, perhaps on another node
            raise changed(source, 0) from None
    else:
        try:
            file = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
        except (AttributeError, OSError, ValueError):
            raise CorpusError(
                "Standard input is closed. Pipe the text in, or name a file."
            ) from None
    before = stamp(file.fileno())
    if before and source.size not in (None, before[0]) and not source.span:
        file.close()
        raise changed(source, before[0])
    return file, lambda: stamp(file.fileno()) != before


def stamp(file: int | str) -> tuple[int, ...]:
    status = os.stat(file)
    regular = stat.S_ISREG(status.st_mode)
    # A writer can set the modification time back, but not the time of the change.
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if regular else ()


@contextmanager
def open_archive(archive: Source) -> Iterator[IO[bytes]]:
    """Its bytes, unpacked. A zip and a plain tar can be read in any order."""
    form, compression = archive.announced
    with ExitStack() as stack:
        file: Any = stack.enter_context(open_file(archive))
        if compression:
            file = BlockFile(unpack(blocks_of(file, _STEP), compression, _STEP))
        is_stream = archive.size is None or urls.is_http(archive.location)
        if (form == "zip" and compression) or (is_stream and not compression):
            file = stack.enter_context(spool(blocks_of(file, _STEP)))
        yield file


@lru_cache(64)
def _digest(archive: Source, version: object) -> str:
    return Opener([]).fingerprint(archive)


def check_digest(archive: Source) -> None:
    """Once in each process that reads it, since a node may have a copy of its own."""
    if archive.sha256:
        is_local = not urls.is_url(archive.location) and os.path.exists(archive.location)
        if (actual := _digest(archive, is_local and stamp(archive.location))) != archive.sha256:
            raise wrong_digest(archive, actual, archive.sha256)


def zip_blocks(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    # zipfile unpacks all that it has read of bzip2 or LZMA at once, however much that gives.
    bzip2 = info.compress_type == zipfile.ZIP_BZIP2
    step = 2**12 if info.compress_type == zipfile.ZIP_LZMA else _STEP
    if bzip2:
        info = copy.copy(info)
        info.compress_type, info.file_size = zipfile.ZIP_STORED, info.compress_size
        del info.CRC  # bzip2 has its own
    try:
        with archive.open(info) as file:
            blocks = blocks_of(file, step)
            yield from unpack(blocks, "bz2", _STEP) if bzip2 else blocks
    except ZIP_ERRORS as error:
        raise DamagedError(f"this cannot be unpacked ({error})") from error


class Opener(ExitStack):
    """For one pass over `sources`, in their order."""

    def __init__(self, sources: Sequence[Source]) -> None:
        super().__init__()
        self._wanted: dict[int, list[Source]] = defaultdict(list)  # by the archive's identity
        for source in sources:
            if source.member:
                self._wanted[id(source.member.archive)].append(source)
        self._archive: Source | None = None
        self._members: _Zip | _Tar | None = None

    @contextmanager
    def open(self, source: Source, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        """What comes as a stream is copied to a temporary file if it must be `seekable`."""
        with ExitStack() as stack:
            if source.member:
                head, blocks = peek(self._blocks(source, source.member), 1024)
                refuse_pointer(source, head)
                file = cast(IO[bytes], BlockFile(blocks))
            else:
                file = stack.enter_context(open_file(source))
            if seekable and (source.member or source.size is None or urls.is_http(source.location)):
                file = stack.enter_context(spool(blocks_of(file, _STEP)))
            yield file

    def fingerprint(self, source: Source) -> str:
        with self.open(source) as file:
            return HashedBlocks(blocks_of(file, _STEP)).finish()

    def _blocks(self, source: Source, member: Member) -> Iterator[bytes]:
        # The same archive, if it is named twice, is another value and is opened anew.
        if self._members is None or member.archive is not self._archive:
            self.close()
            self._archive, self._members = member.archive, None
            check_digest(member.archive)
            file = self.enter_context(open_archive(member.archive))
            if member.archive.announced[0] == "zip":
                self._members = _Zip(file, member.archive)
            else:
                self._members = _Tar(file, self._wanted[id(member.archive)], self)
        return self._members.blocks(member, source.size or 0)


class _Zip:
    def __init__(self, file: IO[bytes], archive: Source) -> None:
        try:
            self._zip = zipfile.ZipFile(file)
        except ZIP_ERRORS:  # it could be listed
            raise changed(archive) from None

    def blocks(self, member: Member, size: int) -> Iterator[bytes]:
        found = self._zip.infolist()[member.place : member.place + 1]
        if [(info.CRC, info.file_size) for info in found] != [(member.check, size)]:
            raise changed(member.archive)
        return zip_blocks(self._zip, found[0])


class _Tar:
    """A packed tar is unpacked once. Members that come before their turn wait in a spare file."""

    def __init__(self, file: IO[bytes], wanted: Sequence[Source], stack: ExitStack) -> None:
        self._file, self._stack = file, stack
        places = [(s.member.place, s.size or 0) for s in wanted if s.member]
        self._uses = Counter(place for place, _ in places)  # more than one where there are links
        self._ahead = sorted(set(places), reverse=True) if isinstance(file, BlockFile) else []
        self._waiting: dict[int, int] = {}  # from a place in the tar to one in the spare file
        self._spare: IO[bytes] | None = None

    def blocks(self, member: Member, size: int) -> Iterator[bytes]:
        while self._ahead and self._ahead[-1][0] <= member.place:
            place, length = self._ahead.pop()
            if place < member.place or self._uses[place] > 1:
                self._keep(place, length)
        waits = member.place in self._waiting
        file = self._spare if self._spare and waits else self._file
        file.seek(self._waiting.get(member.place, member.place - _HEADER))
        if file.read(_HEADER)[148:156].strip(b" \0").lstrip(b"0") != b"%o" % member.check:
            raise changed(member.archive)
        for block in blocks_of(file, _STEP, size):
            size -= len(block)
            yield block
        if size:
            raise changed(member.archive)

    def _keep(self, place: int, size: int) -> None:
        self._file.seek(place - _HEADER)
        try:
            self._spare = self._spare or self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._waiting[place] = self._spare.seek(0, 2)
            self._spare.writelines(blocks_of(self._file, _STEP, _HEADER + size))
            self._spare.flush()
        except OSError as error:
            raise no_room(error) from error
