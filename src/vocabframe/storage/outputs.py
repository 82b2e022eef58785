"""The one check that writing destroys nothing. It is made before counting, and again on writing.

1. No output may be a source, or a part of a result that is being read.
2. No file in a folder, or beside an output, is replaced unless a result of ours owns it.

`force` lifts the second rule only. A file that is named as the output may be replaced.
"""

import json
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vocabframe.corpus.find.ignored import OUTPUT_FILES, files_of, output_files
from vocabframe.corpus.sources import STDIN, Source
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place
from vocabframe.settings import StrPath
from vocabframe.settings.checks import check_switch
from vocabframe.show.text import some
from vocabframe.storage.parquet import StoredTable
from vocabframe.storage.private import MARKER, belongs, private_among, private_files, private_folder

_ELSEWHERE = f"Name another folder with {Flag('private')}, or pass {Flag('private', 'none')}."
_OTHER_WORK_DIR = f"It holds corpus text, so name another {Flag('work_dir')}."


def files_named(*names: object, renewable: bool = False) -> tuple[Source, ...]:
    """Those that are paths, as inputs. Our own newer counts may replace a `renewable` one."""
    paths = [os.fsdecode(name) for name in names if isinstance(name, str | os.PathLike)]
    return tuple(Source(path, os.path.abspath(path), None, named=not renewable) for path in paths)


def owned_files(folder: Path) -> list[str]:
    """The files of the result in a folder. Either copy of its header may be missing."""
    header = header_in(folder)
    names = output_files(folder) or (files_of(header) if header else [])
    return [name for name in names if "private" not in header or name not in private_among(names)]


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
        names = [*usual, *extra_files]
        if private is not None and (path is None or "tokenizer.json" not in names):
            raise ConfigError(
                f"{Flag('private')} is for a tokenizer that is being saved. Give it beside "
                f"{Flag('out')}, or to `save`. A word vocabulary always holds its counts."
            )
        _refuse_published(work_dir, path, _OTHER_WORK_DIR)
        return cls(None if path is None else Path(path), names, force, inputs, True, private)

    @classmethod
    def file(
        cls, path: StrPath | None, *, is_counts: bool = False, inputs: Sequence[Source] = ()
    ) -> Self:
        return cls(None if path is None else Path(path), inputs=inputs, is_counts=is_counts)

    @property
    def private_path(self) -> Path | None:
        """The private folder, if one will be written."""
        if self.path is None or not private_among(self.names or ()):
            return None
        private = private_folder(self.path, self.private)
        _refuse_published(private, self.path, _ELSEWHERE)
        return private

    def outdated(self) -> list[Path]:
        """The earlier result's private folder, which goes with it, unless it is written anew."""
        assert self.path is not None
        header, new = header_in(self.path), self.private_path
        places = {private_folder(self.path), private_folder(self.path, self.private)}
        found = [place for place in places if place and belongs(place, header)]
        return [place for place in found if not new or place.resolve() != new.resolve()]

    def check(self, inputs: Sequence[Source] = ()) -> None:
        if self.path is None:
            return
        inputs = (*self.inputs, *inputs)
        # Our own files that are met in a folder are passed over, and so are no sources.
        named = [source for source in inputs if source.stored.named]
        if self.names is None:
            is_renewed = self.is_counts and holds_counts(self.path)
            spare_inputs([self.path], named if is_renewed else inputs)
            _spare_results(self.path)
            return
        if self.path.exists() and not self.path.is_dir():
            raise ArtifactError(
                f"{Place(self.path)} cannot be written: it is a file. Name a folder."
            )
        if private_files(self.path):
            raise ArtifactError(
                f"{Place(self.path)} is another result's private folder. "
                f"Choose another {Flag('out')}."
            )
        owned, hidden = owned_files(self.path), private_among(self.names)
        others = [self.path / name for name in self.names if name not in (*owned, *hidden)]
        old = [self.path / name for name in owned]
        old += [place / name for place in self.outdated() for name in private_files(place)]
        spare_inputs(old, named)
        spare_inputs(others, inputs)
        refuse_foreign(others, self.force)
        if private := self.private_path:
            self._check_private(private, [*hidden, MARKER], inputs)
        elif hidden:  # no newer counts take the place of those that were read
            spare_inputs([path for path in old if path.name in hidden], inputs)

    def _check_private(self, private: Path, names: list[str], inputs: Sequence[Source]) -> None:
        assert self.path is not None
        if owned_files(private):
            raise ArtifactError(f"{Place(private)} holds a result of its own. {_ELSEWHERE}")
        above = next(path for path in (private.resolve() / MARKER).parents if path.exists())
        if not above.is_dir() or not os.access(above, os.W_OK):
            raise ArtifactError(f"{Place(private)} cannot be written. {_ELSEWHERE}")
        owned = private_files(private)
        is_cut_off = any(private.glob(".vocabframe-*/.plan.json"))  # and is checked on writing
        if owned and not (self.force or is_cut_off or belongs(private, header_in(self.path))):
            raise ArtifactError(
                f"{Place(private)} holds the counts of a result that is not in {self.path}. Move "
                f"or remove it, name another folder with {Flag('private')}, or pass "
                f"{Flag('force', True)}."
            )
        others = [private / name for name in names if name not in owned]
        spare_inputs([private / name for name in owned], [s for s in inputs if s.stored.named])
        spare_inputs(others, inputs)
        refuse_foreign(others, self.force or is_cut_off)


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


def _refuse_published(place: StrPath | None, out: StrPath | None, advice: str) -> None:
    """Corpus text stays out of every tokenizer's folder, and of `out`, which will be one."""
    if place is None:
        return
    real, new = Path(place).resolve(), out and Path(out).resolve()
    for folder in (real, *real.parents):
        if folder == new or "tokenizer.json" in output_files(folder):
            raise ArtifactError(f"{Place(place)} would be published with {folder}. {advice}")


def check_work_dir(folder: StrPath | None, named: object, sources: Sequence[Source]) -> None:
    """Shards may lie above a corpus or in a folder of their own, but not among its files."""
    _refuse_published(folder, None, _OTHER_WORK_DIR)
    if folder is None or not os.path.isdir(folder):
        return
    work = Path(folder).resolve()
    homes = {os.path.dirname(s.stored.location) for s in sources if not s.ignored}
    within = [home for home in (Path(h).resolve() for h in homes) if home.is_relative_to(work)]
    roots = files_named(*(named if isinstance(named, list | tuple) and within else [named]))
    walked = any(work.is_relative_to(Path(root.location).resolve()) for root in roots)
    if work in within or (within and walked):
        raise ConfigError(
            f"{Flag('work_dir', str(folder))} holds sources. Give it a folder of its own."
        )


def header_in(folder: Path) -> dict[str, Any]:
    """The header of the result in a folder, or nothing."""
    with suppress(ArtifactError):
        if "vocabulary_id" in (header := StoredTable(folder / "vocabulary.parquet").header):
            return header
    with suppress(OSError, ValueError, TypeError, RecursionError):
        header = dict(json.loads((folder / "vocabulary.json").read_bytes()))
        if "vocabulary_id" in header:
            return header
    return {}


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
