"""Bytes in blocks: hashed as they pass, unpacked, and shown as a file."""

import bz2
import hashlib
import io
import itertools
import lzma
import platform
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from vocabframe.corpus.sources import Source
from vocabframe.errors import CorpusError, Place

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": partial(zlib.decompressobj, 31),
    "bz2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
    # Large dumps are often packed with `zstd --long=31`.
    "zstd": partial(
        zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: 31}
    ),
}
Advance = Callable[[int], None] | None  # hears of bytes as they are read
_STEP = 2**17
UNPACKING_ERRORS = (zlib.error, lzma.LZMAError, zstd.ZstdError, OSError)


class DamagedError(Exception):
    """A file cannot be read on from here."""


class CutOffError(DamagedError):
    """A file ends early. What came before the end is sound."""


def changed(source: Source, size: int | None = None) -> CorpusError:
    """`size` is what was found, if that is not what was listed."""
    found = ""
    if size is not None:
        found = f": it was listed with {source.size:,} bytes, and has {size:,} on {platform.node()}"
    return CorpusError(
        f"{Place(source.path)} changed while it was read{found}. Run again once nothing writes to "
        "it, and every copy is whole."
    )


class BlockFile(io.BufferedIOBase):
    """Blocks as a file that goes forward only."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._block, self._position = iter(blocks), io.BytesIO(), 0

    def read(self, size: int | None = -1) -> bytes:
        size = sys.maxsize if size is None or size < 0 else size
        parts = [self._block.read(size)]
        missing = size - len(parts[0])
        while missing and (block := next(self._blocks, None)) is not None:
            self._block = io.BytesIO(block)
            parts.append(self._block.read(missing))
            missing -= len(parts[-1])
        self._position += size - missing
        return b"".join(filter(None, parts))

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = 0) -> int:
        if whence or position < self._position:
            raise DamagedError("this is damaged: it points back into itself")
        while self._position < position and self.read(min(position - self._position, 2**20)):
            pass
        return self._position


def blocks_of(file: Any, block: int, length: int = sys.maxsize) -> Iterator[bytes]:
    while length and (data := file.read(min(block, length))):
        length -= len(data)
        yield data


def peek(blocks: Iterable[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The first `size` bytes, and the blocks with nothing taken from them."""
    rest, head, missing = iter(blocks), [], size
    try:
        while missing > 0 and (block := next(rest, None)) is not None:
            head.append(block)
            missing -= len(block)
    except DamagedError as error:  # belongs after the blocks that came before it
        rest = _failing(error)
    return b"".join([block[:size] for block in head])[:size], itertools.chain(iter(head), rest)


def _failing(error: Exception) -> Iterator[Any]:
    yield from ()
    raise error


@contextmanager
def spool(blocks: Iterable[bytes], *ends: type[Exception]) -> Iterator[IO[bytes]]:
    """A copy without a name, which can be read more than once. It goes up to any of `ends`."""
    with tempfile.SpooledTemporaryFile(2**22) as file:
        try:
            for block in blocks:  # `writelines` would hold them all in memory
                file.write(block)
        except ends:
            pass
        except OSError as error:
            raise CorpusError(
                f"A source could not be copied to a temporary file: {error.strerror or error}. "
                "Set TMPDIR to a folder with room for it."
            ) from error
        file.seek(0)
        yield file


def source_blocks(file: IO[bytes], source: Source, block: int) -> Iterator[bytes]:
    """One pass over a source or its span."""
    # Asking for far more than a small file holds costs an allocation of that size.
    block = block if source.size is None else min(block, max(source.size, 2**12))
    if span := source.span:
        file.seek(span.start)
    return blocks_of(file, block, span.end - span.start if span else sys.maxsize)


class HashedBlocks:
    """Blocks that leave their size and SHA-256."""

    def __init__(self, blocks: Iterator[bytes], advance: Advance = None) -> None:
        self._blocks, self._advance, self._hash, self.size = blocks, advance, hashlib.sha256(), 0

    def __iter__(self) -> Iterator[bytes]:
        for block in self._blocks:
            self._hash.update(block)
            self.size += len(block)
            if self._advance:
                self._advance(len(block))
            yield block

    def finish(self) -> str:
        for _ in self:
            pass
        return self._hash.hexdigest()


def unpack(blocks: Iterable[bytes], compression: str, size: int) -> Iterator[bytes]:
    """Every stream of a packed file, `size` bytes at a time.

    The modules' own `open` would stop without a word at padding, or at a damaged stream.
    """
    stream, parts, missing = None, [], size
    try:
        for data in slices(blocks, _STEP):
            while True:
                if stream is None or stream.eof:
                    if not (data := data.lstrip(b"\0") if stream else data):
                        break
                    stream = _DECOMPRESSORS[compression]()
                parts.append(stream.decompress(data, missing))
                data = stream.unused_data if stream.eof else getattr(stream, "unconsumed_tail", b"")
                if not (missing := missing - len(parts[-1])):
                    yield b"".join(parts)
                    parts, missing = [], size
                elif not data:
                    break
    except UNPACKING_ERRORS as error:
        if getattr(error, "errno", None):  # the disk's fault; bz2 raises a bare OSError
            raise
        raise DamagedError(f"this is damaged or not {compression} ({error})") from error
    yield b"".join(parts)
    if stream and not stream.eof:
        raise CutOffError(f"the {compression} data is cut off")


def slices(blocks: Iterable[bytes], size: int) -> Iterator[bytes]:
    return (block[at : at + size] for block in blocks for at in range(0, len(block), size))
