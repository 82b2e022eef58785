"""Opens a file, a pipe or a URL, and stops the run if it changes while it is read."""

import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from vocabframe.corpus import urls
from vocabframe.corpus.remote import RemoteFile
from vocabframe.corpus.sources import STDIN, Source
from vocabframe.corpus.streams import changed
from vocabframe.errors import CorpusError

_LFS = b"version https://git-lfs.github.com/spec/v1"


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
            f"{source.path} is a Git LFS pointer, and not the file that it stands for. "
            "Run `git lfs pull`, or pass it over with --exclude."
        )


def _open(source: Source) -> tuple["io.BufferedReader[Any]", Callable[[], bool]]:
    if urls.is_url(source.location):
        remote = RemoteFile(source)
        return io.BufferedReader(remote, 2**16 if source.is_archive else 2**23), remote.has_changed
    if source.location != STDIN:
        file = io.BufferedReader(io.FileIO(source.location))
    else:
        try:
            file = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
        except (AttributeError, OSError, ValueError):
            raise CorpusError(
                "Standard input is closed. Pipe the text in, or name a file."
            ) from None
    before = stamp(file.fileno())
    return file, lambda: stamp(file.fileno()) != before


def stamp(handle: int) -> tuple[int, ...]:
    status = os.fstat(handle)
    regular = stat.S_ISREG(status.st_mode)
    # A writer can set the modification time back, but not the time of the change.
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if regular else ()
