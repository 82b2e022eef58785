"""From what the user named to the files to read, in an order that no platform changes."""

import fnmatch
import functools
import os
import re
import stat
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from vocabframe.corpus import urls
from vocabframe.corpus.find.archives import ArchiveTree
from vocabframe.corpus.find.ignored import OWN_WORK, ignored_among, is_work_folder
from vocabframe.corpus.find.tables import (
    DELTA_LOG,
    check_no_log,
    check_outside_tables,
    delta_files,
    with_keys,
)
from vocabframe.corpus.find.trees import (
    EXCLUDED,
    LOOP,
    LocalTree,
    RemoteTree,
    Tree,
    fixed_folder,
    unreadable,
    web_file,
)
from vocabframe.corpus.manifest import IS_ACCEPTED, recorded
from vocabframe.corpus.open.encodings import as_utf8
from vocabframe.corpus.open.files import check_digest
from vocabframe.corpus.sources import STDIN, Source, by_suffix
from vocabframe.errors import CorpusError, Place, notify, words_of
from vocabframe.settings import ReadConfig, StrPath
from vocabframe.show.text import some

_ARCHIVE = "an archive, which is read only when it is named"
_Wanted = Callable[[str], object] | None  # which paths a glob takes
_DIGEST = "(?P<digest>[0-9a-fA-F]{64})"
_FORMS = (
    re.compile(rf"\\?{_DIGEST} [ *](?P<path>.+)"),
    re.compile(rf"\\?SHA2?-?256 ?\((?P<path>.+)\) ?= {_DIGEST}"),  # with --tag, and OpenSSL's
)


class GoneError(CorpusError):
    paths: Sequence[str] = ()


def find_sources(
    names: Sequence[StrPath],
    config: ReadConfig,
    manifest: StrPath | None = None,
    stored: pl.DataFrame | None = None,
) -> list[Source]:
    """Names in the order given; within a folder, glob or archive, paths by code point.

    With the manifest of a `stored` result, files are found and read as they were for that.
    """
    patterns = [_glob_regex(each.removeprefix("./").rstrip("/")) for each in config.exclude]
    by_log = stored is None or bool(stored["reading"].str.starts_with("delta").any())
    finder = _Finder(patterns, config.format, is_strict=stored is None, by_log=by_log)
    sources = [] if manifest is None else list(finder.listed(Path(manifest)))
    for name in (os.fspath(each) for each in names):
        found = finder.expand(name)
        if all(source.ignored not in (None, EXCLUDED) for source in found):
            passed = [f"{source.path} ({source.ignored})" for source in found]
            place = Place(urls.shown(name) if urls.is_url(name) else name or repr(name))
            advice = f"Passed over: {some(passed)}. Name a file to read it anyway."
            raise CorpusError(
                f"{place} matches no file to read. {advice if passed else 'Check the path.'}"
            )
        sources += found
    times = Counter(source.location for source in sources if not source.ignored)
    if twice := list(
        {each.location: each.path for each in sources if times[each.location] > 1}.values()
    ):
        notify("counted_twice", f"named twice, and so counted twice: {some(twice)}")
    sources = with_keys(sources)
    if stored is not None:
        known = recorded(stored, [source.path for source in sources])
        return [replace(source, recorded=known.get(source.path)) for source in sources]
    loose = [each for each in sources if not each.ignored and each.delta_version is None]
    if config.format == "delta" and loose:
        raise CorpusError(
            f"{Place(loose[0].path)} is no Delta table. Name the folder that holds {DELTA_LOG}."
        )
    check_outside_tables([each for each in loose if each.format(config) == "parquet"])
    return sources


@dataclass(frozen=True)
class _Finder:
    exclude: Sequence[re.Pattern[str]]  # for the end of a path
    form: str | None  # as `--format` names it
    is_strict: bool  # what is in doubt stops the run
    by_log: bool  # a Delta table is read so

    def listed(self, manifest: Path) -> Iterator[Source]:
        if (rows := _recorded(manifest)) is not None:
            yield from self._again(manifest, rows)
            return
        for number, name, digest in read_list(manifest):
            try:
                if digest and not urls.is_url(name):
                    found = self._named(_local_file(name), digest)
                elif not (found := self.expand(name, digest)):
                    shown = urls.shown(name) if urls.is_url(name) else name
                    raise CorpusError(f"{Place(shown)}: No such file or directory. Check the path.")
            except CorpusError as error:
                raise CorpusError(f"{Place(manifest, number)}: {words_of(error)}") from error
            yield from found

    def _again(self, manifest: Path, rows: list[tuple[str, bool]]) -> list[Source]:
        """The files of a result's manifest, under the paths that they had.

        Those start at the folder that the build ran in: this one, or else one above the result.
        """
        files = [_file_of(path, is_delta) for path, is_delta in rows]
        paths = [path for path, _ in rows]
        base = max(
            ["", *map(str, manifest.absolute().parents)],
            key=lambda base: sum(os.path.lexists(os.path.join(base, f[0])) for f in files[:1000]),
        )

        @functools.cache
        def held(file: str) -> dict[str, Source]:
            name = file if urls.is_url(file) else os.path.join(base, file)
            if not urls.is_url(name) and not os.path.exists(name):
                return {}
            return {file + each.path[len(name) :]: each for each in self.expand(name)}

        found = [
            next((held(file)[path] for file in own if path in held(file)), None)
            for path, own in zip(paths, files, strict=True)
        ]
        if gone := [path for path, source in zip(paths, found, strict=True) if source is None]:
            error = GoneError(f"{Place(manifest)} lists files that are gone: {some(gone)}.")
            error.paths = gone
            raise error
        return [replace(each, path=path) for path, each in zip(paths, found, strict=True) if each]

    def expand(self, name: str, digest: str | None = None) -> list[Source]:
        if name == STDIN:
            return [Source(STDIN, STDIN, None, named=True)]
        tree: LocalTree | RemoteTree
        if urls.is_url(name) and urls.is_http(urls.parts(name)[1]):
            return self._named(web_file(name), digest)
        if urls.is_url(name):
            tree = RemoteTree(name)
            name, exists = tree.root, tree.exists(tree.root)
            file = tree.look(name) if exists else None
        else:
            tree, exists = LocalTree(), os.path.lexists(name)
            file = _local_file(name) if exists and not os.path.isdir(name) else None
        if file:
            return self._named(file, digest)
        if exists and self._excludes(name):
            return [tree.passed(name, EXCLUDED)]
        found = _sorted(self._walk(tree, name, ()) if exists else self._glob(tree, name))
        if not exists and by_suffix(name)[0] in ("zip", "tar"):  # the pattern asks for archives
            return [member for source in found for member in self._opened(source)]
        return self._as_table(found, name)

    def _named(self, file: Source, digest: str | None) -> list[Source]:
        if self._excludes(file.path):
            return [replace(file, size=0, ignored=EXCLUDED)]
        if not file.is_archive:
            # The shell may have named a folder's shards one by one.
            above = "/".join(step for step in file.path.split("/")[:-1] if "=" not in step)
            table = f"{above}/*.{file.suffix}"
            return [replace(file, named=True, sha256=digest, table=table)]
        try:
            check_digest(archive := replace(file, sha256=digest))
        except OSError as error:
            raise unreadable(file.path, error) from error
        return self._opened(archive)

    def _opened(self, archive: Source) -> list[Source]:
        if archive.ignored or not archive.is_archive:
            return [archive]
        tree = ArchiveTree(replace(archive, named=True), skips_links=not self.is_strict)
        return self._as_table(_sorted([*tree.unread, *self._walk(tree, tree.root, ())]), tree.root)

    def _as_table(self, sources: Iterable[Source], name: str) -> list[Source]:
        """The files that one name stands for, whose archives are passed over."""
        table, found = urls.shown(name) if urls.is_url(name) else name, []
        for each in sources:
            if (form := each.announced[0]) in ("zip", "tar") and not (each.ignored or each.fault):
                each = replace(each, size=0, ignored=_ARCHIVE, member=None)
            has_fields = (self.form or form) != "text"
            found.append(replace(each, table=table) if has_fields else each)
        return found

    def _excludes(self, path: str) -> bool:
        path = path.replace(os.sep, "/").rstrip("/")
        tails = [path[start.end() :] for start in re.finditer("^|/", path)]
        return any(pattern.fullmatch(tail) for pattern in self.exclude for tail in tails)

    def _glob(self, tree: LocalTree | RemoteTree, pattern: str) -> Iterator[Source]:
        root = fixed_folder(pattern)
        # Python's own `**` follows links that loop, so the folder is walked and the paths matched.
        if "**" in pattern:
            wanted = _glob_regex(pattern[len(root) :])
            yield from self._walk(tree, root, (), lambda path: wanted.fullmatch(path, len(root)))
            return
        ignored = functools.cache(lambda folder: _ignored(tree, folder, tree.names(folder)))
        for path in tree.glob(pattern):
            folder, name = os.path.split(path)
            above = [path[: slash.start()] for slash in re.finditer("/", path)][root.count("/") :]
            reason = EXCLUDED if any(map(self._excludes, above)) else ignored(folder).get(name)
            yield from self._entry(tree, path, (), reason, None)

    def _walk(
        self, tree: Tree, folder: str, parents: tuple[str, ...], wanted: _Wanted = None
    ) -> Iterator[Source]:
        real = tree.real(folder)
        # A link up to or above any folder on the way here would lead back here.
        loops = any(f"{parent}/".startswith(f"{real.rstrip('/')}/") for parent in parents)
        names = [] if loops else tree.names(folder)
        if loops or is_work_folder(names):
            if not wanted or wanted(folder):
                yield tree.passed(folder, LOOP if loops else OWN_WORK)
            return
        if DELTA_LOG in names and self.by_log and not (wanted or isinstance(tree, ArchiveTree)):
            yield from delta_files(tree, folder, self._excludes)
            return
        if self.is_strict and not wanted and {DELTA_LOG, ".hoodie", "metadata"} & {*names}:
            check_no_log(tree, folder, f"{tree.passed(folder, '').path.rstrip('/')}/*")
        ignored = _ignored(tree, folder, names)
        for name in names:
            path = tree.join(folder, name)
            yield from self._entry(tree, path, (*parents, real), ignored.get(name), wanted)

    def _entry(
        self, tree: Tree, path: str, parents: tuple[str, ...], reason: str | None, wanted: _Wanted
    ) -> Iterator[Source]:
        reason = reason or (EXCLUDED if self.exclude and self._excludes(path) else None)
        source = tree.passed(path, reason) if reason else tree.look(path)
        if source is None:
            yield from self._walk(tree, path, parents, wanted)
        elif not wanted or wanted(path):
            yield source


def _ignored(tree: Tree, folder: str, names: Sequence[str]) -> dict[str, str]:
    return ignored_among(names, lambda name: tree.head(tree.join(folder, name)))


def _sorted(sources: Iterable[Source]) -> list[Source]:
    # macOS may hand names back decomposed.
    return sorted(sources, key=lambda s: (unicodedata.normalize("NFC", s.path), s.path))


def _local_file(path: str) -> Source:
    try:
        status = os.stat(path)
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error
    return LocalTree().source(path, status.st_size if stat.S_ISREG(status.st_mode) else None)


def _glob_regex(pattern: str) -> re.Pattern[str]:
    def translate(found: re.Match[str]) -> str:
        piece = found[0]
        if piece.startswith("[") and len(piece) > 1:
            return fnmatch.translate(piece)[:-2]  # without its anchor
        wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
        return wild.get(piece) or re.escape(piece)

    return re.compile(re.sub(r"\*\*/?|\[[^]/]+\]|.", translate, pattern), re.DOTALL)


def _recorded(manifest: Path) -> list[tuple[str, bool]] | None:
    """(path, is it of a Delta table) for a result's files, or None if this is no Parquet."""
    if not manifest.is_file():  # a pipe can be read only once
        return None
    try:
        with manifest.open("rb") as file:
            if file.read(4) != b"PAR1":
                return None
            file.seek(0)
            rows = pl.read_parquet(file, columns=["path", "status", "reading"]).filter(IS_ACCEPTED)
    except (OSError, pl.exceptions.PolarsError) as error:
        problem = " cannot be read as a result's manifest.parquet. Give that, or a list of paths."
        raise CorpusError(f"{Place(manifest)}{problem}") from error
    if rows.is_empty() or rows["path"].is_in([STDIN, "<documents>", "<records>"]).any():
        problem = " is of text that came from no file, so it cannot be found again. Give the text."
        raise CorpusError(f"{Place(manifest)}{problem}")
    return rows.select("path", pl.col("reading").str.starts_with("delta")).rows()


def _file_of(path: str, is_delta: bool) -> list[str]:
    """What may hold a manifest's path: the table or the archives on its way, and then itself."""
    above = [path[: slash.start()] for slash in re.finditer("(?<=[^/:])/", path)]
    if is_delta:
        return [each for each in above if "=" not in each.rpartition("/")[2]][-1:] or ["."]
    return [*(each for each in above if by_suffix(each)[0] in ("zip", "tar")), path]


def read_list(manifest: Path) -> list[tuple[int, str, str | None]]:
    """(line, path, digest). Relative paths start at the file's folder, or at the current one."""
    try:
        lines = re.split(r"\r*\n|\r", os.fsdecode(as_utf8(manifest.read_bytes(), manifest)))
    except OSError as error:
        raise unreadable(manifest, error) from error
    rows = [(number, *_parse(line)) for number, line in enumerate(lines, 1) if line.strip()]
    base = max(
        ("" if manifest.parent == Path() else str(manifest.parent), ""),
        key=lambda base: sum(os.path.exists(os.path.join(base, path)) for _, path, _ in rows),
    )
    listed = [
        (number, path if urls.is_url(path) else os.path.join(base, path), digest)
        for number, path, digest in rows
        if digest or not path.lstrip().startswith("#") or os.path.isfile(os.path.join(base, path))
    ]
    if not listed:
        raise CorpusError(f"{Place(manifest)} lists no files. Put one path on each line.")
    return listed


def _parse(line: str) -> tuple[str, str | None]:
    found = next(filter(None, (form.fullmatch(line) for form in _FORMS)), None)
    if not found:
        return line, None
    path = found["path"]
    if line.startswith("\\"):  # sha256sum's sign that the name is escaped
        path = re.sub(r"\\(.)", lambda m: {"n": "\n", "r": "\r"}.get(m[1], m[1]), path)
    return path, found["digest"].lower()
