"""Opens files, pipes, URLs and archives' members. A change during the reading stops the run."""

import copy
import io
import os
import stat
import sys
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import IO, Any, cast

from vocabframe.corpus import urls
from vocabframe.corpus.open import streams
from vocabframe.corpus.open.remote import RemoteFile
from vocabframe.corpus.open.streams import BlockFile, CutOffError, DamagedError, blocks_of, changed
from vocabframe.corpus.sources import ARCHIVES, STDIN, Member, Source
from vocabframe.errors import CorpusError, Flag, Place, system_reason

_LFS = b"version https://git-lfs.github.com/spec/v1"
_STEP = 2**20
_HEADER = 512  # of a tar's member
ZIP_ERRORS = (zipfile.BadZipFile, EOFError, RuntimeError, ValueError, *streams.UNPACKING_ERRORS)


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
        remote, step = RemoteFile(source), 2**16 if source.announced.form in ARCHIVES else 2**23
        return io.BufferedReader(remote, step), remote.has_changed
    is_pipe = source.location == STDIN
    if is_pipe and sys.stdin is None:
        raise CorpusError("Standard input is closed. Pipe the text in, or name a file.")
    try:
        raw = io.FileIO(sys.stdin.fileno() if is_pipe else source.location, closefd=not is_pipe)
    except FileNotFoundError:  # it was listed, perhaps on another node
        raise changed(source, 0) from None
    before = stamp(raw.fileno())
    if before and source.size not in (None, before[0]) and not source.span:
        raw.close()
        raise changed(source, before[0])
    return io.BufferedReader(raw), lambda: stamp(raw.fileno()) != before


def stamp(file: int | str) -> tuple[int, ...]:
    status = os.stat(file)
    regular = stat.S_ISREG(status.st_mode)
    # A writer can set the modification time back, but not the time of the change.
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if regular else ()


@contextmanager
def open_archive(archive: Source, *, in_order: bool = True) -> Iterator[IO[bytes]]:
    """Its bytes, unpacked. A stream goes to a temporary file, unless it is a tar read in order."""
    form, compression, _ = archive.announced
    with open_file(archive) as file:
        blocks = blocks_of(file, _STEP)
        blocks = streams.unpack(blocks, compression, _STEP) if compression else blocks
        if not (compression or archive.size is None or urls.is_http(archive.location)):
            yield file
        elif form == "tar" and in_order:
            yield cast(IO[bytes], BlockFile(blocks))
        else:
            with streams.spool(blocks, CutOffError) as copied:  # which the listing has told of
                yield copied


@lru_cache(64)
def _digest(archive: Source, version: object) -> str:
    try:
        return Opener([]).fingerprint(archive)
    except OSError as error:
        raise CorpusError(f"{Place(archive.path)}: {system_reason(error)}.") from error


def check_digest(source: Source, actual: str | None = None) -> None:
    """An archive is hashed once in each process, since a node may have a copy of its own."""
    if source.sha256 and not actual:
        actual = _digest(source, os.path.exists(source.location) and stamp(source.location))
    if source.sha256 not in (None, actual):
        raise CorpusError(
            f"{Place(source.path)} has changed: its SHA-256 is {actual}, and {source.sha256} was "
            "expected. Restore the file, or make the manifest anew."
        )


def zip_blocks(archive: zipfile.ZipFile, info: Any) -> Iterator[bytes]:
    # Of bzip2 and LZMA, zipfile unpacks all that it has read. With bzip2 that may be gigabytes.
    if is_bzip2 := info.compress_type == zipfile.ZIP_BZIP2:
        info = copy.copy(info)  # as if it were stored; bzip2 has checksums of its own
        info.compress_type, info.file_size, info.CRC = zipfile.ZIP_STORED, info.compress_size, None
    try:
        with archive.open(info) as file:
            blocks = blocks_of(file, 2**12 if info.compress_type == zipfile.ZIP_LZMA else _STEP)
            yield from streams.unpack(blocks, "bz2", _STEP) if is_bzip2 else blocks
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
                head, blocks = streams.peek(self._blocks(source, source.member), 1024)
                refuse_pointer(source, head)
                file = cast(IO[bytes], BlockFile(blocks))
            else:
                file = stack.enter_context(open_file(source))
            if seekable and (source.member or source.size is None or urls.is_http(source.location)):
                file = stack.enter_context(streams.spool(blocks_of(file, _STEP)))
            yield file

    def fingerprint(self, source: Source) -> str:
        with self.open(source) as file:
            return streams.HashedBlocks(blocks_of(file, _STEP)).finish()

    def _blocks(self, source: Source, member: Member) -> Iterator[bytes]:
        # The same archive, if it is named twice, is another value and is opened anew.
        if (archive := member.archive) is not self._archive:
            self.close()
            self._archive, places = None, self._places[id(archive)]
            check_digest(archive)
            file = self.enter_context(open_archive(archive, in_order=places == sorted({*places})))
            try:
                self._file = zipfile.ZipFile(file) if archive.announced.form == "zip" else file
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
