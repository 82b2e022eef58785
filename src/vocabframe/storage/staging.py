"""Writing, under a lock, that leaves the earlier result or the new one whenever it is cut off."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

import filelock

from vocabframe.errors import ArtifactError, Flag, Place, notify, system_reason
from vocabframe.settings import StrPath
from vocabframe.storage.outputs import owned_files

Content = bytes | Callable[[Path], object]  # or a function that writes the file

LAST = "vocabulary.json"
_STAGING = ".vocabframe-staging"  # being written; worthless if found
_READY = ".vocabframe-ready"  # whole; its move is finished if found
_PLAN = ".plan.json"


def write_folder(
    folder: StrPath, stages: Sequence[Mapping[str, Content]], check: Callable[[], None]
) -> None:
    """Replace the result in a folder, if `check` passes. Other files are not touched.

    Each stage's files are written side by side, once those of the stage before are there.
    """
    folder = Path(folder)
    is_new = not folder.exists()
    with _reporting(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            _finish_move(folder)
            try:
                check()
                _stage(folder, stages)
            finally:
                shutil.rmtree(folder / _STAGING, ignore_errors=True)
                _finish_move(folder)
                if is_new:
                    with suppress(OSError):
                        folder.rmdir()  # only if nothing came of it


@contextmanager
def reading_folder(folder: Path) -> Iterator[None]:
    """Keep writers out, having finished a move that was cut off."""
    while True:
        with locked(folder, reading=True):
            if not (folder / _READY).exists():
                yield
                return
        with _reporting(folder), locked(folder):
            _finish_move(folder)


def write_file(path: StrPath, content: Content) -> None:
    """Replace one file, or leave it as it was."""
    path = Path(path)
    with _reporting(path):
        if path.is_dir():
            raise IsADirectoryError(0, "it is a folder, and a file's name is needed")
        if path.exists() and not path.is_file():  # such as /dev/stdout
            content(path) if callable(content) else path.write_bytes(content)
            return
        path = path.resolve()
        staged = path.with_name(f".vocabframe-{uuid.uuid4().hex}")
        try:
            _write(staged, content)
            os.replace(staged, path)
        finally:
            with suppress(OSError):
                staged.unlink()


def is_inside(name: object) -> bool:
    """Whether a stored file name stays within its folder."""
    parts = PurePosixPath(name).parts if isinstance(name, str) else ()
    return bool(parts) and parts[0] != "/" and ".." not in parts and "\\" not in str(name)


def _stage(folder: Path, stages: Sequence[Mapping[str, Content]]) -> None:
    staging, files = folder / _STAGING, [name for stage in stages for name in stage]
    shutil.rmtree(staging, ignore_errors=True)
    for name in files:
        above = [folder / parent for parent in PurePosixPath(name).parents]
        if (folder / name).is_dir() or any(path.is_file() for path in above):
            raise FileExistsError(0, f"something else stands in the way of {name}")
    with ThreadPoolExecutor(2) as pool:  # Parquet is written without the GIL, beside the text
        for stage in stages:
            list(pool.map(_write, [staging / name for name in stage], stage.values()))
    gone = [name for name in owned_files(folder) if name not in files]
    _write(staging / _PLAN, json.dumps({"new": files, "gone": gone}).encode())
    staging.rename(folder / _READY)


def _finish_move(folder: Path) -> None:
    ready = folder / _READY
    if (ready / _PLAN).exists():
        plan = json.loads((ready / _PLAN).read_bytes())
        for name in filter(is_inside, plan["gone"]):
            if (folder / name).is_file() and not _leaves(folder, name):
                (folder / name).unlink()
                for parent in PurePosixPath(name).parents[:-1]:
                    with suppress(OSError):
                        (folder / parent).rmdir()
        for name in sorted(filter(is_inside, plan["new"]), key=lambda name: name == LAST):
            if (ready / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(ready / name, folder / name)
    if ready.exists():
        shutil.rmtree(ready)


def _leaves(folder: Path, name: str) -> bool:
    return not (folder / name).parent.resolve().is_relative_to(folder.resolve())


def _write(path: Path, content: Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    content(path) if callable(content) else path.write_bytes(content)
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ArtifactError(
            f"{Place(path)} cannot be written: {system_reason(error)}. "
            f"Nothing that was there is lost. Mend that, or choose another {Flag('out')}."
        ) from error


@contextmanager
def locked(folder: Path, *, reading: bool = False, tell: bool = False) -> Iterator[None]:
    """Locking the folder itself leaves no file in it, and works where it is read-only."""
    with ExitStack() as stack:
        try:
            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            if not filelock.lock_descriptor(handle, blocking=False):
                if tell:
                    notify(
                        "waiting",
                        f"{Place(folder)} is in use by another build; waiting for it to end",
                    )
                filelock.lock_descriptor(handle)
            stack.callback(filelock.unlock_descriptor, handle)  # a forked child shares the handle
        except OSError:  # Windows opens no folder, and NFS locks only what is open for writing
            if not reading or os.access(folder, os.W_OK):
                stack.enter_context(filelock.FileLock(folder / ".vocabframe-lock"))
        yield
