"""A lock on a folder that the operating system releases however the process ends."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vocabframe.errors import notify


@contextmanager
def locked(folder: Path, *, shared: bool = False, tell: bool = False) -> Iterator[None]:
    if sys.platform == "win32":  # has no lock on folders
        yield
        return
    import fcntl

    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            if tell:
                notify(f"{folder} is in use by another build; waiting for it to end")
            fcntl.flock(handle, mode)
        except OSError:  # NFS locks only what is open for writing
            if not shared:
                file = os.open(folder / ".vocabframe-lock", os.O_RDWR | os.O_CREAT, 0o666)
                os.close(handle)
                handle = file
                fcntl.flock(handle, mode)
        yield
    finally:
        os.close(handle)
