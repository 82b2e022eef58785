"""Writing, under a lock, that leaves the earlier result or the new one whenever it is cut off."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

import filelock

from vocabframe.errors import ArtifactError, Flag, Place, notify, system_reason
from vocabframe.settings import StrPath
from vocabframe.storage.outputs import Output, header_in, owned_files
from vocabframe.storage.private import PENDING, belongs, private_files, private_folder

Content = bytes | Callable[[Path], object]  # or a function that writes the file

_LAST = "vocabulary.json"
_STAGING = ".vocabframe-staging"  # being written; worthless if found
_READY = ".vocabframe-ready"  # whole; its move is finished if found
_PLAN = ".plan.json"


def write_folder(
    output: Output,
    stages: Sequence[Mapping[str, Content]],
    private_content: Mapping[str, Content],
    check: Callable[[], None],
) -> None:
    """Replace a result and its private folder together, if `check` passes. No other file changes.

    Each stage's files are written side by side, once those of the stage before are there.
    """
    assert output.path is not None
    folder, private = output.path, output.private_path
    files = [name for stage in stages for name in stage]
    with ExitStack() as stack:
        staging = stack.enter_context(replacing(folder))
        writes = [{staging / name: content for name, content in each.items()} for each in stages]
        if private:
            hidden = stack.enter_context(replacing(private))
            _settle(private, folder, discard=True)  # what an earlier run left
            stack.callback(_settle, private, folder, discard=True)
            counts = {hidden / name: each for name, each in private_content.items()}
            writes[-1] = counts | writes[-1]  # the largest file starts first
            _check_ways(private, private_content)
        check()
        outdated = output.outdated()
        with reporting(folder), ThreadPoolExecutor(2) as pool:  # Parquet does without the GIL
            _check_ways(folder, files)
            for each in writes:
                list(pool.map(_write, each, each.values()))
            if private:
                gone = [name for name in private_files(private) if name not in private_content]
                commit(hidden, list(private_content), gone, PENDING)
            gone = [name for name in owned_files(folder) if name not in files]
            commit(staging, sorted(files, key=_LAST.__eq__), gone)
        for place in outdated:
            _finish_move(folder, folder)
            with replacing(place) as empty:
                commit(empty, [], private_files(place))
            with suppress(OSError):
                place.rmdir()  # only if it is empty


def _check_ways(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        above = [folder / parent for parent in PurePosixPath(name).parents]
        if (folder / name).is_dir() or any(path.is_file() for path in above):
            raise FileExistsError(0, f"something else stands in the way of {name}")


def _settle(private: Path, folder: Path, *, discard: bool) -> None:
    """Pending private files move in if their result did. The caller holds both folders."""
    if (pending := private / PENDING).exists():
        _finish_move(folder, folder)
        if belongs(pending, header_in(folder)):
            pending.rename(private / _READY)
            _finish_move(private, private)
        elif discard:
            shutil.rmtree(pending)


def find_private(folder: Path, given: StrPath | None = None) -> Path | None:
    """The private folder of the result that is being read, having finished a cut-off move."""
    private = private_folder(folder, given)
    if private and (os.path.exists(private / PENDING) or os.path.exists(private / _READY)):
        with replacing(private):
            _settle(private, folder, discard=False)
    return private


def counts_folder(folder: Path) -> Path:
    """Where the result that is being read keeps its counts."""
    if "private" not in (header := header_in(folder)):
        return folder
    private = find_private(folder)
    if not (private and belongs(private, header)):
        raise ArtifactError(
            f"{Place(private)} does not have the counts of {folder}. Name the counts.parquet in "
            "that tokenizer's private folder."
        )
    return private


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
                _finish_move(folder, home)
                (home / _STAGING).mkdir()
                yield home / _STAGING
                _finish_move(folder, home)
            finally:  # after Ctrl-C in the move, too
                _finish_move(folder, home)
                if is_temporary:
                    with suppress(OSError):
                        home.rmdir()  # only if it is empty


def commit(staging: Path, new: Sequence[str], gone: Sequence[str], state: str = _READY) -> None:
    """From here on the change is certain: `gone` are removed, and then `new` moved in, in order."""
    (staging / _PLAN).write_text(json.dumps({"new": new, "gone": gone}))
    for name in (*new, _PLAN):
        _sync(staging / name)
    staging.rename(staging.with_name(state))


def is_cut_off(folder: Path, name: str = "") -> bool:
    """Whether a move has begun and not ended. `replacing` finishes it."""
    return (_home(folder, name) / _READY).exists()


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
            content(path) if callable(content) else path.write_bytes(content)
            return
        path = path.resolve()
        staged = path.with_name(f".vocabframe-{uuid.uuid4().hex}")
        try:
            _write(staged, content)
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


def _finish_move(folder: Path, home: Path) -> None:
    """It may be cut off anywhere, and run again. What was not committed is cleared."""
    shutil.rmtree(home / _STAGING, ignore_errors=True)
    ready = home / _READY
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


def _write(path: Path, content: Content) -> None:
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
