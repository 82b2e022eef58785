"""Writing, under a lock, that leaves the earlier result or the new one whenever it is cut off."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

import filelock

from vocabframe.errors import ArtifactError, Flag, Place, notify, system_reason
from vocabframe.settings import StrPath

Content = bytes | Callable[[Path], object]  # or a function that writes the file

READY = ".vocabframe-ready"  # whole; its move is finished if found
_STAGING = ".vocabframe-staging"  # being written; worthless if found
_PLAN = ".plan.json"


@contextmanager
def replacing(folder: Path, name: str = "") -> Iterator[Path]:
    """A hidden folder to write in. Once it is committed, its files move to `folder` at the end.

    With `name`, only that file and its companions are held, and a second writer is refused.
    """
    home = _home(folder, name)
    is_temporary = bool(name) or not home.exists()
    with reporting(folder / name):
        home.mkdir(parents=True, exist_ok=True)
        with locked(home, exclusive_to=name):
            try:
                finish_move(folder, home)
                (home / _STAGING).mkdir()
                yield home / _STAGING
                finish_move(folder, home)
            finally:  # after Ctrl-C in the move, too
                finish_move(folder, home)
                if is_temporary:
                    with suppress(OSError):
                        home.rmdir()  # only if it is empty


def commit(staging: Path, new: Sequence[str], gone: Sequence[str], state: str = READY) -> None:
    """From here on the change is certain: `gone` are removed, and then `new` moved in, in order."""
    (staging / _PLAN).write_text(json.dumps({"new": new, "gone": gone}))
    with ThreadPoolExecutor(16) as pool:  # a disk takes many small files together far sooner
        list(pool.map(_sync, (staging / name for name in (*new, _PLAN))))
    staging.rename(staging.with_name(state))


def is_cut_off(folder: Path, name: str = "") -> bool:
    """Whether a move has begun and not ended. `replacing` finishes it."""
    return (_home(folder, name) / READY).exists()


@contextmanager
def reading_folder(folder: Path) -> Iterator[None]:
    """Keep writers out, having finished a move that was cut off."""
    while True:
        with locked(folder, reading=True):
            if not is_cut_off(folder):
                yield
                return
        with replacing(folder):
            pass


def write_file(path: StrPath, content: Content) -> None:
    """Replace one file, or leave it as it was."""
    path = Path(path)
    with reporting(path):
        if path.is_dir():
            raise IsADirectoryError(0, "it is a folder, and a file's name is needed")
        if path.exists() and not path.is_file():  # such as /dev/stdout
            return write_content(path, content)
        path = path.resolve()
        staged = path.with_name(f".vocabframe-{uuid.uuid4().hex}")
        try:
            write_content(staged, content)
            _sync(staged)
            os.replace(staged, path)
        finally:
            with suppress(OSError):
                staged.unlink()


def is_inside(name: object) -> bool:
    """Whether a stored file name stays within its folder."""
    parts = PurePosixPath(name).parts if isinstance(name, str) else ()
    return bool(parts) and parts[0] != "/" and ".." not in parts and "\\" not in str(name)


def _home(folder: Path, name: str) -> Path:
    """What is locked, and holds the staged files."""
    return folder / f".vocabframe-{name}.new" if name else folder


def finish_move(folder: Path, home: Path) -> None:
    """It may be cut off anywhere, and run again. What was not committed is cleared."""
    shutil.rmtree(home / _STAGING, ignore_errors=True)
    ready = home / READY
    if (ready / _PLAN).exists():
        plan = json.loads((ready / _PLAN).read_bytes())
        moved = {name for name in filter(is_inside, plan["new"]) if not (ready / name).exists()}
        for name in filter(is_inside, plan["gone"]):
            if name not in moved and (folder / name).is_file() and not _leaves(folder, name):
                (folder / name).unlink()
                for parent in PurePosixPath(name).parents[:-1]:
                    with suppress(OSError):
                        (folder / parent).rmdir()
        for name in filter(is_inside, plan["new"]):
            if name not in moved:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(ready / name, folder / name)
    if ready.exists():
        shutil.rmtree(ready)


def _leaves(folder: Path, name: str) -> bool:
    return not (folder / name).parent.resolve().is_relative_to(folder.resolve())


def write_content(path: Path, content: Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    content(path) if callable(content) else path.write_bytes(content)


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ArtifactError(
            f"{Place(path)} cannot be written: {system_reason(error)}. "
            f"Nothing that was there is lost. Mend that, or choose another {Flag('out')}."
        ) from error


@contextmanager
def locked(
    folder: Path, *, reading: bool = False, tell: bool = False, exclusive_to: str = ""
) -> Iterator[None]:
    """Locking the folder itself leaves no file in it, and works where it is read-only.

    It waits its turn, unless the lock is `exclusive_to` the one run that writes a file.
    """
    with ExitStack() as stack:
        try:
            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            if not filelock.lock_descriptor(handle, blocking=False):
                if exclusive_to:
                    raise ArtifactError(f"Another run is writing {exclusive_to}. Wait for its end.")
                if tell:
                    notify("waiting", f"waiting for another build that is using {Place(folder)}")
                filelock.lock_descriptor(handle)
            stack.callback(filelock.unlock_descriptor, handle)  # a forked child shares the handle
        except OSError:  # Windows opens no folder, and NFS locks only what is open for writing
            if not reading or os.access(folder, os.W_OK):
                stack.enter_context(filelock.FileLock(folder / ".vocabframe-lock"))
        yield
