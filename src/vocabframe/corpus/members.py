"""Opens sources one after another, keeping an archive open from one member to the next."""

import copy
import tempfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, Any, cast

from vocabframe.corpus import urls
from vocabframe.corpus.opening import open_file, refuse_pointer
from vocabframe.corpus.sources import Member, Source
from vocabframe.corpus.streams import (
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
)

_STEP = 2**20
_HEADER = 512  # of a tar's member
ZIP_ERRORS = (zipfile.BadZipFile, EOFError, RuntimeError, ValueError, *UNPACKING_ERRORS)


@contextmanager
def open_archive(archive: Source) -> Iterator[IO[bytes]]:
    """Its bytes, unpacked. A zip and a plain tar can be read in any order."""
    form, compression = archive.announced
    with ExitStack() as stack:
        file: Any = stack.enter_context(open_file(archive))
        if compression:
            file = BlockFile(unpack(blocks_of(file, _STEP), compression, _STEP))
        if (form == "zip" and compression) or (archive.size is None and not compression):
            file = stack.enter_context(spool(blocks_of(file, _STEP)))
        yield file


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
