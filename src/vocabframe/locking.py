"""A lock on a folder that the operating system releases however the process ends."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from vocabframe.errors import notify


@contextmanager
def locked(folder: Path, *, reading: bool = False, tell: bool = False) -> Iterator[None]:
    """Locking the folder itself leaves no file in it, and works where it is read-only."""
    with ExitStack() as stack:
        try:
            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            if not filelock.lock_descriptor(handle, blocking=False):
                if tell:
                    notify(f"{folder} is in use by another build; waiting for it to end")
                filelock.lock_descriptor(handle)
            stack.callback(filelock.unlock_descriptor, handle)  # a forked child shares the handle
        except OSError:  # Windows opens no folder, and NFS locks only what is open for writing
            if not reading or os.access(folder, os.W_OK):
                stack.enter_context(filelock.FileLock(folder / ".vocabframe-lock"))
        yield
