"""A source's bytes: opened, hashed as they pass, and unpacked."""

import bz2
import hashlib
import io
import lzma
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from vocabframe.corpus import remote
from vocabframe.corpus.sources import STDIN, Source

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_UNPACKERS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(wbits=31),
    "bz2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
    # Large dumps are often packed with `zstd --long=31`.
    "zstd": lambda: zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31}),
}


class DamagedError(Exception):
    """A file cannot be read on from here."""


class CutOffError(DamagedError):
    """A file ends early. What came before the end is sound."""


@contextmanager
def open_source(source: Source, *, seekable: bool = False) -> Iterator[IO[bytes]]:
    """A pipe that has to be read more than once is copied to a temporary file."""
    with _open(source) as file:
        if seekable and source.size is None:
            with spool(iter(lambda: file.read(2**20), b"")) as copy:
                yield copy
        else:
            yield file


def _open(source: Source) -> IO[bytes]:
    if source.location == STDIN:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if remote.is_url(source.location):
        return io.BufferedReader(remote.RemoteFile(source.location, source.size or 0), 2**23)
    return open(source.location, "rb")


@contextmanager
def spool(blocks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        file.writelines(blocks)
        file.seek(0)
        yield file


class HashedBlocks:
    """One pass over a source or its span, which leaves its size and SHA-256."""

    def __init__(
        self, file: IO[bytes], source: Source, block: int, advance: Callable[[int], None] | None
    ) -> None:
        self._file, self._advance = file, advance
        # Asking for far more than a small file holds costs an allocation of that size.
        self._block = block if source.size is None else min(block, max(source.size, 2**12))
        self._length = source.span.end - source.span.start if source.span else sys.maxsize
        self._hash = hashlib.sha256()
        self.size = 0
        if source.span:
            file.seek(source.span.start)

    def __iter__(self) -> Iterator[bytes]:
        while block := self._file.read(min(self._block, self._length - self.size)):
            self._hash.update(block)
            self.size += len(block)
            if self._advance:
                self._advance(len(block))
            yield block

    def finish(self) -> str:
        for _ in self:
            pass
        return self._hash.hexdigest()


def fingerprint(source: Source) -> str:
    with open_source(source) as file:
        return HashedBlocks(file, source, 2**20, None).finish()


def unpack(blocks: Iterable[bytes], compression: str | None, size: int) -> Iterator[bytes]:
    """Every member of an archive, never more than `size` bytes at a time."""
    if compression is None:
        yield from blocks
        return
    member = None
    try:
        for data in blocks:
            while True:
                if member is None:
                    if not (data := data.lstrip(b"\0")):  # padding between members
                        break
                    member = _UNPACKERS[compression]()
                if unpacked := member.decompress(data, size):
                    yield unpacked
                if member.eof:
                    data, member = member.unused_data, None
                elif not (data := getattr(member, "unconsumed_tail", b"")) and not unpacked:
                    break
    except (zlib.error, lzma.LZMAError, zstd.ZstdError, OSError) as error:
        if getattr(error, "errno", None):  # the disk's fault; bz2 raises a bare OSError
            raise
        raise DamagedError(f"this is damaged or not {compression} ({error})") from error
    if member is not None:
        raise CutOffError(f"the {compression} data is cut off")
