"""Outputs that destroy nothing. Two rules are checked before counting, and again on writing.

1. No output may be a source, or a part of a result that is being read.
2. No file in a folder, or beside an output, is replaced unless a result of ours owns it.

`force` lifts the second rule only. A file that is named as the output may be replaced.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from vocabframe.corpus.find.ignored import OUTPUT_FILES, WORK_MARKER
from vocabframe.corpus.sources import STDIN, Source
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place
from vocabframe.settings import StrPath
from vocabframe.settings.checks import check_switch
from vocabframe.show.text import some
from vocabframe.storage.parquet import StoredTable
from vocabframe.storage.private import (
    MARKER,
    PENDING,
    belongs,
    find_private,
    header_in,
    owned_files,
    private_among,
    private_files,
    private_folder,
    settle,
)
from vocabframe.storage.staging import (
    Content,
    commit,
    finish_move,
    reading_folder,
    replacing,
    reporting,
    write_content,
)


def files_named(*names: object, renewable: bool = False) -> tuple[Source, ...]:
    """Those that are paths, as inputs. Our own newer result may replace a `renewable` one."""
    paths = [os.fsdecode(name) for name in names if isinstance(name, str | os.PathLike)]
    return tuple(Source(path, os.path.abspath(path), None, named=not renewable) for path in paths)


@dataclass(frozen=True)
class Output:
    """Where a result will go. Without a `path` nothing is written, and so nothing is checked."""

    path: Path | None
    names: Collection[str] | None = None  # the files of a folder; None for a single file
    force: bool = False
    inputs: Sequence[Source] = ()
    is_counts: bool = False  # it writes counts, and so may replace counts
    private: StrPath | None = None  # the option of that name

    @classmethod
    def folder(
        cls,
        path: StrPath | None,
        force: bool,
        extra_files: Iterable[str] = (),
        inputs: Sequence[Source] = (),
        usual: Collection[str] = OUTPUT_FILES,
        private: StrPath | None = None,
        work_dir: StrPath | None = None,
    ) -> Self:
        check_switch("force", force)
        names = [*extra_files, *usual]
        if private is not None and (path is None or "tokenizer.json" not in names):
            raise ConfigError(
                f"{Flag('private')} is for a tokenizer that is being saved. Give it beside "
                f"{Flag('out')}, or to `save`. A word vocabulary always holds its counts."
            )
        _refuse_published("work_dir", work_dir, path)
        if path is not None and os.path.isdir(path):
            with reading_folder(Path(path)):  # these finish what a killed run left
                find_private(Path(path), private)
        return cls(None if path is None else Path(path), names, force, inputs, True, private)

    @classmethod
    def file(
        cls, path: StrPath | None, *, is_counts: bool = False, inputs: Sequence[Source] = ()
    ) -> Self:
        return cls(None if path is None else Path(path), inputs=inputs, is_counts=is_counts)

    def check(self, inputs: Sequence[Source] = ()) -> None:
        if self.path is None:
            return
        inputs = (*self.inputs, *inputs)
        # Our own files that are met in a folder are passed over, and so are no sources.
        named = [source for source in inputs if source.stored.named]
        if self.names is None:
            is_renewed = self.is_counts and holds_counts(self.path)
            spare_inputs([self.path], named if is_renewed else inputs)
            return _spare_results(self.path)
        if private_files(self.path):
            raise ArtifactError(
                f"{Place(self.path)} is another result's private folder. "
                f"Choose another {Flag('out')}."
            )
        targets, earlier = self._targets(self.path), self.earlier_private(self.path)
        earlier += [self.path / name for name in owned_files(self.path)]
        for marker in self.path.rglob(WORK_MARKER) if "tokenizer.json" in targets else ():
            _refuse_published("work_dir", marker.parent, self.path)  # which an earlier call left
        if MARKER in targets:
            self._check_private(self.path, targets[MARKER].parent)
        others = [path for path in targets.values() if path not in earlier]
        spare_inputs(earlier, named if "counts.parquet" in targets else inputs)
        spare_inputs(others, inputs)
        refuse_foreign(others, self.force)
        for path in targets.values():
            above = next(filter(os.path.exists, path.absolute().parents))
            if os.path.isdir(path) or not (above.is_dir() and os.access(above, os.W_OK)):
                raise ArtifactError(
                    f"{Place(path)} cannot be written: {path if os.path.isdir(path) else above} is "
                    "in the way, or is read-only. Name another place."
                )

    def _targets(self, folder: Path) -> dict[str, Path]:
        """Where each file goes. With no private folder, the private ones go nowhere."""
        names = self.names or ()
        hidden, private = private_among(names), private_folder(folder, self.private)
        targets = {name: folder / name for name in names if name not in hidden}
        if hidden and private:
            targets |= {name: private.resolve() / name for name in (*hidden, MARKER)}
        return targets

    def earlier_private(self, folder: Path) -> list[Path]:
        """The private files that the new result replaces or removes."""
        header, new = header_in(folder), self._targets(folder).get(MARKER)
        places = private_folder(folder), private_folder(folder, self.private)
        return [
            place / name
            for place in {place.resolve() for place in places if place}
            if belongs(place, header) or place / MARKER == new
            for name in private_files(place)
        ]

    def _check_private(self, folder: Path, private: Path) -> None:
        _refuse_published("private", private, folder)
        advice = f"Name another folder with {Flag('private')}"
        if owned_files(private):
            raise ArtifactError(f"{Place(private)} holds a result of its own. {advice}.")
        # A result that is gone may have been moved, and still need its counts.
        if private_files(private) and not (self.force or belongs(private, header_in(folder))):
            raise ArtifactError(
                f"{Place(private)} holds the counts of a result that is not in {folder}. {advice}, "
                f"move this one along with that result, or pass {Flag('force', True)}."
            )

    @contextmanager
    def writing(self, folder: Path) -> Iterator[Callable[[Mapping[str, Content]], dict[str, Path]]]:
        """Replace a result and its private folder together. No other file changes.

        It gives a function that writes files side by side, and says where they wait.
        """
        targets = self._targets(folder)
        private = targets[MARKER].parent if MARKER in targets else None
        hidden = [name for name, path in targets.items() if path.parent == private]

        def write(files: Mapping[str, Content]) -> dict[str, Path]:
            paths = {n: (aside if n in hidden else staging) / n for n in files if n in targets}
            with ThreadPoolExecutor(2) as pool:  # Parquet does without the GIL
                list(pool.map(write_content, paths.values(), map(files.__getitem__, paths)))
            return paths

        with ExitStack() as stack:
            staging = stack.enter_context(replacing(folder))
            if private:
                aside = stack.enter_context(replacing(private))
                settle(private, folder, discard=True)  # what an earlier run left
                stack.callback(settle, private, folder, discard=True)
            self.check()
            stack.enter_context(reporting(folder))
            yield write
            outdated = [
                path for path in self.earlier_private(folder) if path not in targets.values()
            ]
            if private:
                commit(aside, hidden, [p.name for p in outdated if p.parent == private], PENDING)
            public = [name for name in targets if name not in hidden]  # vocabulary.json is the last
            commit(staging, public, [name for name in owned_files(folder) if name not in public])
            finish_move(folder, folder)
            for path in outdated:
                path.unlink()
                with suppress(OSError):
                    path.parent.rmdir()  # only if it is empty


def spare_inputs(targets: Iterable[Path], inputs: Iterable[Source]) -> None:
    """The first rule. Targets and inputs may both be many thousands."""
    found = {path: path.stat() for path in targets if path.is_file()}
    by_inode = {(status.st_dev, status.st_ino): path for path, status in found.items()}
    sizes = {None, *(status.st_size for status in found.values())}
    for source in (each.stored for each in inputs if not each.ignored):
        if found and source.size in sizes:
            with suppress(OSError, ValueError):  # a URL, or a file that has gone
                status = os.stat(0 if source.location == STDIN else source.location)
                if target := by_inode.get((status.st_dev, status.st_ino)):
                    raise ArtifactError(
                        f"{Place(target)} is one of the inputs, and would be lost. "
                        f"Choose another {Flag('out')}."
                    )


def refuse_foreign(paths: Iterable[Path], force: bool) -> None:
    """The second rule, for files that no result of ours owns."""
    found = sorted(str(path) for path in paths if path.is_symlink() or path.is_file())
    if found and not force:
        raise ArtifactError(
            f"{some(found)} would be replaced, and no result of vocabframe's owns "
            f"{'it' if len(found) == 1 else 'them'}. "
            f"Choose another {Flag('out')}, or pass {Flag('force', True)}."
        )


def _refuse_published(option: str, place: StrPath | None, out: StrPath | None = None) -> None:
    """Corpus text stays out of every tokenizer's folder, and of `out`, which will be one."""
    for folder in Path(place, "file").resolve().parents if place else ():
        if (out and folder == Path(out).resolve()) or "tokenizer.json" in owned_files(folder):
            raise ArtifactError(
                f"{Place(place)} holds corpus text, and would be published with {folder}. "
                f"Name another place with {Flag(option)}."
            )


def check_work_dir(folder: StrPath | None, sources: Sequence[Source]) -> None:
    """Shards may lie above a corpus or in a folder of their own, but not among its files."""
    _refuse_published("work_dir", folder)
    homes = {os.path.dirname(s.stored.location) for s in sources if folder and not s.ignored}
    if folder and os.path.realpath(folder) in map(os.path.realpath, homes):
        raise ConfigError(
            f"{Flag('work_dir', str(folder))} holds sources. Give it a folder of its own."
        )


def holds_counts(path: Path) -> bool:
    with suppress(ArtifactError):
        return path.is_file() and "total_types" in StoredTable(path).header
    return False


def _spare_results(path: Path) -> None:
    real = path.resolve()
    for folder in real.parents[:2]:
        name = real.relative_to(folder).as_posix()
        if real.is_file() and name in (*owned_files(folder), *private_files(folder)):
            raise ArtifactError(
                f"{Place(path)} is a part of the result in {folder.name or folder}, which would "
                "be damaged. Choose another name."
            )
