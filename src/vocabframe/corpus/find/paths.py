"""From what the user named to the files to read, in an order that no platform changes."""

import fnmatch
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import polars as pl

from vocabframe.corpus import urls
from vocabframe.corpus.find import tables, trees
from vocabframe.corpus.find.ignored import head_of, ignored_among, is_work_folder
from vocabframe.corpus.find.trees import LINK, ArchiveTree, LocalTree, RemoteTree, Tree
from vocabframe.corpus.manifest import IS_ACCEPTED, recorded
from vocabframe.corpus.open.encodings import as_utf8
from vocabframe.corpus.open.files import check_digest
from vocabframe.corpus.sources import ARCHIVES, STDIN, Source, by_suffix
from vocabframe.errors import CorpusError, Flag, Place, notify, words_of
from vocabframe.settings import ReadConfig, StrPath
from vocabframe.show.text import some

WILDCARD = re.compile(r"[*?\[]")
_EXCLUDED = "excluded"
_DIGEST = "(?P<digest>[0-9a-fA-F]{64})"
_SUMS = (
    re.compile(rf"\\?{_DIGEST} [ *](?P<path>.+)"),
    re.compile(rf"\\?SHA2?-?256 ?\((?P<path>.+)\) ?= {_DIGEST}"),  # with --tag, and OpenSSL's
)


class GoneError(CorpusError):
    paths: Sequence[str] = ()


def find_sources(
    names: Sequence[StrPath],
    config: ReadConfig,
    manifest: StrPath | None,
    stored: pl.DataFrame | None,
) -> list[Source]:
    """Names in the order given; within a folder, glob or archive, paths by code point.

    With the manifest of a `stored` result, files are found and read as they were for that.
    """
    patterns = [_glob_regex(each.removeprefix("./").rstrip("/")) for each in config.exclude]
    by_log = stored is None or bool(stored["reading"].str.starts_with("delta").any())
    finder = _Finder(patterns, config.format, by_log, refuses_tables=stored is None)
    sources = [] if manifest is None else list(finder.listed(Path(manifest)))
    for name in names:
        sources += finder.expand(os.fspath(name))
    _check_links(sources, None if stored is None else stored.filter(IS_ACCEPTED)["path"].to_list())
    times = Counter(source.location for source in sources if not source.ignored)
    if twice := {each.location: each.path for each in sources if times[each.location] > 1}:
        notify("counted_twice", f"named twice, and so counted twice: {some([*twice.values()])}")
    sources = tables.with_keys(sources)
    if stored is None:
        tables.check_outside_tables(sources, config)
        return sources
    known = recorded(stored, [source.path for source in sources])
    return [source._replace(recorded=known.get(source.path)) for source in sources]


def _check_links(sources: Iterable[Source], read_before: Sequence[str] | None) -> None:
    for link in (source.path for source in sources if source.ignored == LINK):
        if read_before is None:
            advice = f"Pass it over with {Flag('exclude', link.rpartition('/')[2])}"
            raise CorpusError(f"{Place(link)} is {LINK}. {advice}, or unpack the archive.")
        inner = link[_holders(link, False)[0].rfind("/") + 1 :]  # the archive may have moved
        if any(f"/{inner}/" in f"/{path}/" for path in read_before):
            raise CorpusError(
                f"{Place(link)} is a link that only releases before 0.4 follow, so this result "
                "cannot be counted again from the archive. Unpack that, and name its folder."
            )


@dataclass(frozen=True)
class _Finder:
    exclude: Sequence[re.Pattern[str]]  # for the end of a path
    form: str | None  # as `--format` names it
    by_log: bool  # a Delta table is read so
    refuses_tables: bool  # any other folder with a table's log stops the run

    def listed(self, manifest: Path) -> Iterator[Source]:
        if (rows := _result_rows(manifest)) is not None:
            yield from self._again(manifest, rows)
            return
        for number, name, digest in _read_list(manifest):
            try:
                yield from self.expand(name, digest)
            except CorpusError as error:
                raise CorpusError(f"{Place(manifest, number)}: {words_of(error)}") from error

    def _again(self, manifest: Path, rows: list[tuple[str, bool]]) -> list[Source]:
        """The files of a result's manifest, under the paths that they had.

        Those start at the folder that the build ran in: this one, or else one above the result.
        """
        paths, holders = [path for path, _ in rows], [_holders(*row) for row in rows]
        bases = ["", *map(str, manifest.absolute().parents)]
        base = _best_base(bases, [files[0] for files in holders[:1000]])

        found: dict[str, Source] = {}
        for file in dict.fromkeys(chain.from_iterable(holders)):
            name = _within(base, file)
            if file not in found and (urls.is_url(name) or os.path.exists(name)):
                held = {file + each.path[len(name) :]: each for each in self.expand(name)}
                found |= {path: each._replace(path=path) for path, each in held.items()}
        _check_links(found.values(), paths)
        if gone := [path for path in paths if path not in found]:
            error = GoneError(f"{Place(manifest)} lists files that are gone: {some(gone)}.")
            error.paths = gone
            raise error
        return [found[path] for path in paths]

    def expand(self, name: str, digest: str | None = None) -> list[Source]:
        if name == STDIN:
            return [Source(STDIN, STDIN, None, named=True)]
        if urls.is_url(name) and urls.is_http(urls.parts(name)[1]):
            return self._named(trees.web_file(name), digest)
        tree = RemoteTree(name) if urls.is_url(name) else LocalTree()
        path = tree.root if isinstance(tree, RemoteTree) else name.replace(os.sep, "/")
        shown, exists = tree.passed(path, "").path, tree.exists(path)
        if (exists or digest) and (file := tree.look(path)):
            found = self._named(file, digest)
        elif exists and self._excludes(path):
            found = [tree.passed(path, _EXCLUDED)]
        elif exists:
            found = self._as_table(self._walk(tree, f"{path.removesuffix('/')}/"), shown)
        elif by_suffix(path).form in ARCHIVES:  # the pattern asks for archives
            found = [each for file in _sorted(self._glob(tree, path)) for each in self._held(file)]
        else:
            found = self._as_table(self._glob(tree, path), shown)
        if all(source.ignored not in (None, _EXCLUDED, LINK) for source in found):
            passed = some([f"{source.path} ({source.ignored})" for source in found])
            advice = f"Passed over: {passed}. Name a file to read it" if found else "Check the path"
            raise CorpusError(f"{Place(shown or repr(name))} matches no file to read. {advice}.")
        return found

    def _named(self, file: Source, digest: str | None) -> list[Source]:
        if self._excludes(file.path):
            return [file._replace(size=0, ignored=_EXCLUDED)]
        if file.announced.form in ARCHIVES:
            check_digest(archive := file._replace(sha256=digest))
            return self._held(archive)
        # The shell may have named a folder's shards one by one.
        above = "/".join(step for step in file.path.split("/")[:-1] if "=" not in step)
        table = f"{above}/*.{file.announced.suffix}"
        return [file._replace(named=True, sha256=digest, table=table)]

    def _held(self, archive: Source) -> list[Source]:
        if archive.ignored or archive.announced.form not in ARCHIVES:
            return [archive]
        tree, finder = ArchiveTree(archive._replace(named=True)), replace(self, by_log=False)
        return self._as_table([*tree.unread, *finder._walk(tree, f"{tree.root}/")], tree.root)

    def _as_table(self, sources: Iterable[Source], name: str) -> list[Source]:
        """The files that one name stands for, whose archives are passed over."""
        found = []
        for each in _sorted(sources):
            if (form := each.announced.form) in ARCHIVES and not (each.ignored or each.fault):
                reason = "an archive, which is read only when it is named"
                each = each._replace(size=0, ignored=reason, member=None)
            found.append(each if (self.form or form) == "text" else each._replace(table=name))
        return found

    def _excludes(self, path: str) -> bool:
        path = path.rstrip("/")
        tails = [path[start.end() :] for start in re.finditer("^|/", path)] if self.exclude else []
        return any(pattern.fullmatch(tail) for pattern in self.exclude for tail in tails)

    def _glob(self, tree: Tree, pattern: str) -> Iterator[Source]:
        host = re.match(r"\w+://[^/]*@|\w+://\[[^/]*", pattern)  # a password or an IPv6 address
        if not (wildcard := WILDCARD.search(pattern, host.end() if host else 0)):
            return iter(())
        folder = pattern[: pattern.rfind("/", 0, wildcard.start()) + 1]
        if "**" not in pattern:
            return self._walk(tree, folder, pattern[len(folder) :])
        wanted, start = _glob_regex(pattern[len(folder) :]), len(tree.passed(folder, "").name)
        every = replace(self, by_log=False, refuses_tables=False)._walk(tree, folder)
        return (source for source in every if wanted.fullmatch(source.name, start))

    def _walk(self, tree: Tree, folder: str, pattern: str = "") -> Iterator[Source]:
        """All that a folder holds, or all that is in what a glob without `**` matches there."""
        entries = list(tree.entries(folder))
        files, (step, slash, rest) = dict(entries), pattern.partition("/")
        if not pattern and is_work_folder(files):
            yield tree.passed(folder[:-1], "vocabframe's own work folder")
            return
        if not pattern and self.by_log and tables.DELTA_LOG in files:
            for held, paths in tables.delta_files(tree, folder):
                is_excluded = any(map(self._excludes, paths))
                yield tree.passed(paths[-1], _EXCLUDED) if is_excluded else held
            return
        if not pattern and self.refuses_tables and tables.LOGS.keys() & files.keys():
            tables.check_no_log(tree, folder, f"{tree.passed(folder, '').path}*")
        ignored = {} if rest else ignored_among(files, tree.head)
        for name, file in entries:
            is_hidden = name.startswith(".") and not step.startswith(".")
            if pattern and (is_hidden or (slash and file) or not fnmatch.fnmatchcase(name, step)):
                continue
            if name in ignored or (self.exclude and self._excludes(folder + name)):
                yield tree.passed(folder + name, ignored.get(name, _EXCLUDED))
            elif file:
                yield file
            else:
                yield from self._walk(tree, f"{folder}{name}/", rest.lstrip("/"))


def _sorted(sources: Iterable[Source]) -> list[Source]:
    # macOS may hand names back decomposed.
    return sorted(sources, key=lambda s: (unicodedata.normalize("NFC", s.path), s.path))


def _glob_regex(pattern: str) -> re.Pattern[str]:
    def translate(found: re.Match[str]) -> str:
        if len(piece := found[0]) > 1 and piece.startswith("["):
            return fnmatch.translate(piece)[:-2]  # without its anchor
        wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
        return wild.get(piece) or re.escape(piece)

    return re.compile(re.sub(r"\*\*/?|\[[^]/]+\]|.", translate, pattern), re.DOTALL)


def _result_rows(manifest: Path) -> list[tuple[str, bool]] | None:
    """(path, is it of a Delta table) for a result's files, or None if this is no Parquet."""
    if not head_of(manifest).startswith(b"PAR1"):
        return None
    try:
        rows = pl.read_parquet(manifest.read_bytes()).filter(IS_ACCEPTED)
        rows = rows.select("path", pl.col("reading").str.starts_with("delta"))
    except pl.exceptions.PolarsError as error:
        problem = "cannot be read as a result's manifest.parquet. Give that, or a list of paths"
        raise CorpusError(f"{Place(manifest)} {problem}.") from error
    if rows.is_empty() or rows["path"].is_in([STDIN, "<documents>", "<records>"]).any():
        raise CorpusError(f"{Place(manifest)} is of text that came from no file. Give the text.")
    return rows.rows()


def _holders(path: str, is_delta: bool) -> list[str]:
    """What may hold a manifest's path: the table or the archives on its way, and then itself."""
    above = [path[: slash.start()] for slash in re.finditer("(?<=[^/:])/", path)]
    if is_delta:
        return [each for each in above if "=" not in each.rpartition("/")[2]][-1:] or ["."]
    return [*(each for each in above if by_suffix(each).form in ARCHIVES), path]


def _within(base: str, path: str) -> str:
    return path if urls.is_url(path) else os.path.join(base, path)


def _best_base(bases: Sequence[str], paths: Sequence[str]) -> str:
    """The first of these folders in which the most paths are found."""
    return max(bases, key=lambda base: sum(os.path.exists(_within(base, p)) for p in paths))


def _read_list(manifest: Path) -> list[tuple[int, str, str | None]]:
    """(line, path, digest). Relative paths start at the file's folder, or at the current one."""
    try:
        lines = re.split(r"\r*\n|\r", os.fsdecode(as_utf8(manifest.read_bytes(), manifest)))
    except OSError as error:
        raise trees.unreadable(manifest, error) from error
    rows = [(number, *_parse(line)) for number, line in enumerate(lines, 1) if line.strip()]
    base = _best_base([os.path.dirname(manifest), ""], [path for _, path, _ in rows])
    listed = [
        (number, _within(base, path), digest)
        for number, path, digest in rows
        if digest or not path.lstrip().startswith("#") or os.path.isfile(_within(base, path))
    ]
    if not listed:
        raise CorpusError(f"{Place(manifest)} lists no files. Put one path on each line.")
    return listed


def _parse(line: str) -> tuple[str, str | None]:
    if not (found := _SUMS[0].fullmatch(line) or _SUMS[1].fullmatch(line)):
        return line, None
    path = found["path"]
    if line.startswith("\\"):  # sha256sum's sign that the name is escaped
        path = re.sub(r"\\(.)", lambda m: {"n": "\n", "r": "\r"}.get(m[1], m[1]), path)
    return path, found["digest"].lower()
