"""Life after a fork, which leaves Polars without the threads that it had started.

Any query would then wait for ever. Encoding has its few queries run by a fresh process, since a
PyTorch DataLoader forks by default. All else is refused.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from vocabframe.errors import VocabframeError

T = TypeVar("T")

_IMPORTED_IN = os.getpid()
_FORKED = 0x40  # among a Linux process's flags: it was forked, and has run no new program
_SERVE = (
    "import sys; sys.path[:] = sys.argv[1:]; from vocabframe.engine.forks import _serve; _serve()"
)


def _spare_tokenizers() -> None:
    """It loses its threads too, and then goes without them, unless this was set by hand."""
    if "TOKENIZERS_PARALLELISM" in os.environ and "tokenizers" in sys.modules:
        os.environ["TOKENIZERS_PARALLELISM"] = "false"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_spare_tokenizers)


def is_forked() -> bool:
    return _is_forked(os.getpid())


def refuse_if_forked() -> None:
    if is_forked():
        raise VocabframeError(
            "This process was forked from one that had used Polars, whose threads a fork does not "
            'copy. Start workers with multiprocessing.get_context("spawn"), or do this before the '
            "fork. A Tokenizer works in either."
        )


def with_polars(work: Callable[..., T], *arguments: Any) -> T:
    """`work(*arguments)`, in a process whose Polars has its threads."""
    if not is_forked():
        return work(*arguments)
    process, lock = _stand_in(os.getpid())
    requests, answers = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
    with lock:
        try:
            requests.write(pickle.dumps((work, arguments)))
            requests.flush()
            failed, answer = pickle.load(answers)
        except BaseException:  # else its late answer would be taken for the next one
            process.kill()
            _stand_in.cache_clear()
            raise
    if failed:
        raise answer
    return cast(T, answer)


@cache
def _is_forked(process: int) -> bool:
    if "polars" not in sys.modules:
        return False
    tasks = Path("/proc/self/task")
    if not tasks.exists():
        return process != _IMPORTED_IN
    flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    if process == _IMPORTED_IN and not flags & _FORKED:
        return False
    before = set(tasks.iterdir())
    sys.modules["polars"].thread_pool_size()  # starts the pool, unless it seems to be running
    has_pool = any(_name(task).removeprefix(b"polars-").isdigit() for task in before)
    return not has_pool and set(tasks.iterdir()) <= before


def _name(task: Path) -> bytes:
    try:
        return (task / "comm").read_bytes().strip()
    except OSError:  # the thread has ended
        return b""


@cache
def _stand_in(process: int) -> tuple["subprocess.Popen[bytes]", threading.Lock]:
    """Not by `multiprocessing`, which allows a daemonic worker no children."""
    command, pipe = [sys.executable, "-c", _SERVE, *map(str, sys.path)], subprocess.PIPE
    settings = os.environ | {"POLARS_MAX_THREADS": "1"}
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=settings, start_new_session=True)
    atexit.register(child.kill)
    return child, threading.Lock()


def _serve() -> None:
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        work, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = False, work(*arguments)
        except Exception as error:
            answer = True, error
        sys.stdout.buffer.write(pickle.dumps(answer))
        sys.stdout.buffer.flush()
