"""Opens files, pipes, URLs and archives' members. A change during the reading stops the run."""

import io
import os
import stat
import sys
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import IO, Any, cast

from vocabframe.corpus import urls
from vocabframe.corpus.open.remote import RemoteFile
from vocabframe.corpus.open.streams import (
    UNPACKING_ERRORS,
    BlockFile,
    CutOffError,
    DamagedError,
    HashedBlocks,
    blocks_of,
    changed,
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
def open_archive(archive: Source, *, in_order: bool = True) -> Iterator[IO[bytes]]:
    """Its bytes, unpacked. A stream goes to a temporary file, unless it is a tar read in order."""
    form, compression = archive.announced
    with ExitStack() as stack:
        file: Any = stack.enter_context(open_file(archive))
        if compression or archive.size is None or urls.is_http(archive.location):
            blocks = blocks_of(file, _STEP)
            blocks = unpack(blocks, compression, _STEP) if compression else blocks
            is_copied = form == "zip" or not in_order
            file = (
                stack.enter_context(spool(_up_to_cut(blocks))) if is_copied else BlockFile(blocks)
            )
        yield file


def _up_to_cut(blocks: Iterator[bytes]) -> Iterator[bytes]:
    with suppress(CutOffError):  # which was met when the archive was listed
        yield from blocks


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
    try:
        with archive.open(info) as file:
            # Of bzip2 and LZMA, zipfile unpacks all that it has read, however much that gives.
            yield from blocks_of(
                file, _STEP if info.compress_type <= zipfile.ZIP_DEFLATED else 2**12
            )
    except ZIP_ERRORS as error:
        raise DamagedError(f"this cannot be unpacked ({error})") from error


class Opener(ExitStack):
    """For one pass over `sources`, in their order."""

    def __init__(self, sources: Sequence[Source]) -> None:
        super().__init__()
        self._places: dict[int, list[int]] = defaultdict(list)  # by the archive's identity
        for member in (source.member for source in sources if source.member):
            self._places[id(member.archive)].append(member.place)
        self._archive: Source | None = None
        self._file: Any = None  # a tar's bytes, or a ZipFile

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
        if (archive := member.archive) is not self._archive:
            self.close()
            self._archive, places = None, self._places[id(archive)]
            check_digest(archive)
            file = self.enter_context(open_archive(archive, in_order=places == sorted({*places})))
            try:
                self._file = zipfile.ZipFile(file) if archive.announced[0] == "zip" else file
            except ZIP_ERRORS:  # it could be listed
                raise changed(archive) from None
            self._archive = archive
        if isinstance(self._file, zipfile.ZipFile):
            found = self._file.infolist()[member.place : member.place + 1]
            if [(info.CRC, info.file_size) for info in found] != [(member.check, source.size)]:
                raise changed(archive)
            return zip_blocks(self._file, found[0])
        self._file.seek(member.place - _HEADER)
        if self._file.read(_HEADER)[148:156].strip(b" \0").lstrip(b"0") != b"%o" % member.check:
            raise changed(archive)
        return blocks_of(self._file, _STEP, source.size or 0)
