"""Progress on standard error: a bar of bytes read, or for a log a plain line now and then."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from functools import partial

from vocabframe.show.text import byte_size, plural

INTERVAL = 10.0  # seconds between plain lines


class _Log:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.state: Callable[[], str] = lambda: "working"

    def write(self) -> None:
        elapsed = timedelta(seconds=int(time.monotonic() - self.started))
        with suppress(OSError):  # a log that has gone away should not end the run
            sys.stderr.write(f"progress: {elapsed} {self.state()}\n")

    def repeat(self, done: threading.Event) -> None:
        while not done.wait(INTERVAL):
            self.write()


_log: ContextVar[_Log | None] = ContextVar("log", default=None)


@contextmanager
def plain_lines() -> Iterator[None]:
    """Within this, progress is a line for each stage, and another at each interval."""
    log, done = _Log(), threading.Event()
    token, thread = _log.set(log), threading.Thread(target=log.repeat, args=[done], daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        _log.reset(token)


def stage(name: str) -> None:
    """Name the work that now begins."""
    if log := _log.get():
        log.state = lambda: name
        log.write()


@contextmanager
def progress(total: int | None, *, shown: bool, unit: str = "B") -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount read. `total` is None where it is not known."""
    read = 0

    def advance(size: int) -> None:
        nonlocal read
        read += size

    def state() -> str:
        amount = byte_size if unit == "B" else partial(plural, noun=unit)
        share = f" of {amount(total)} ({read / total:.0%})" if total else ""
        return f"read {amount(read)}{share}"

    if not shown:
        yield advance
    elif log := _log.get():
        log.state = state
        log.write()
        yield advance
        log.write()
        log.state = lambda: "working"
    else:
        from tqdm import tqdm

        columns, rows = shutil.get_terminal_size()  # tqdm draws nothing on a terminal of no size
        with tqdm(
            total=total, unit=unit, unit_scale=True, leave=False, ncols=columns, nrows=rows
        ) as bar:
            yield bar.update
