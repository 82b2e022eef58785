"""From what the user named to the files to read, in an order that no platform changes."""

import glob
import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vocabframe.config import StrPath
from vocabframe.corpus import remote
from vocabframe.corpus.litter import is_work_folder, litter_among
from vocabframe.display import some
from vocabframe.errors import CorpusError, notify, why

STDIN = "-"
_SHA256SUM = re.compile(r"(\\?)([0-9a-fA-F]{64}) [ *](.+)")


@dataclass(frozen=True)
class Span:
    """Whole lines or words of a large file, which can be counted apart from the rest."""

    start: int
    end: int
    first_line: int
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Source:
    path: str  # as the manifest shows it
    location: str  # an absolute path or a URL, which any worker can open
    size: int | None  # None for a pipe, which can be read only once
    named: bool = False  # asked for by name, and so never passed over
    ignored: str | None = None  # why it is passed over unread
    sha256: str | None = None  # what its content must hash to
    span: Span | None = None


def find_sources(names: Iterable[StrPath], manifest: StrPath | None = None) -> list[Source]:
    """Names in the order given; within a folder or glob, paths by code point."""
    sources = [] if manifest is None else list(_listed(Path(manifest)))
    for name in (os.fspath(each) for each in names):
        found = _expand(name)
        if all(source.ignored for source in found):
            passed = [f"{source.path} ({source.ignored})" for source in found]
            raise CorpusError(
                f"{name or repr(name)} matches no file to read. "
                + (f"Passed over: {some(passed)}. Name a file to read it anyway." if passed else "")
                + ("" if passed else "Check the path.")
            )
        sources += found
    seen: set[str] = set()
    twice = []
    for source in sources:
        if source.location in seen and not source.ignored:
            twice.append(source.path)
        seen.add(source.location)
    if twice:
        notify(f"named twice, and so counted twice: {some(twice)}")
    return sources


def _expand(name: str) -> list[Source]:
    if name == STDIN:
        return [Source(STDIN, STDIN, None, named=True)]
    if remote.is_url(name):
        files = remote.list_files(name)
        found = [Source(url, url, size, named, ignored) for url, size, named, ignored in files]
    elif os.path.isdir(name):
        found = list(_walk(name, ()))
    elif os.path.lexists(name):
        return [_named(name)]
    else:
        found = list(_glob(name))
    return sorted(found, key=lambda source: _order(source.path))


def _order(path: str) -> tuple[str, str]:
    # macOS may hand names back decomposed.
    return unicodedata.normalize("NFC", path), path


def _source(path: str, size: int | None, ignored: str | None = None) -> Source:
    shown = os.fsencode(path).decode("utf-8", "backslashreplace").replace(os.sep, "/")
    return Source(shown, os.path.abspath(path), size, ignored=ignored)


def _named(path: str) -> Source:
    try:
        status = os.stat(path)
    except (OSError, ValueError) as error:
        raise CorpusError(f"{path}: {why(error)}. Check the path.") from error
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    return replace(_source(path, size), named=True)


def _glob(pattern: str) -> Iterator[Source]:
    # Python's own `**` follows links that loop, so the folder is walked and the paths matched.
    if "**" in pattern:
        head = re.split(r"[*?\[]", pattern, maxsplit=1)[0]
        root = head[: head.rfind("/") + 1]
        wanted = _glob_regex(pattern[len(root) :])
        start = len(_source(root, 0).path)
        if os.path.isdir(root or "."):
            yield from (s for s in _walk(root, ()) if wanted.fullmatch(s.path[start:]))
        return
    for path in glob.glob(pattern):
        folder, name = os.path.split(path)
        yield from _entry(path, (), litter_among(folder or ".", [name]).get(name))


def _glob_regex(pattern: str) -> re.Pattern[str]:
    def translate(found: re.Match[str]) -> str:
        piece = found[0]
        if piece.startswith("[") and len(piece) > 1:
            return piece.replace("[!", "[^", 1)
        wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
        return wild.get(piece) or re.escape(piece)

    return re.compile(re.sub(r"\*\*/?|\[!?\w[\w-]*\]|.", translate, pattern), re.DOTALL)


def _walk(folder: str, parents: tuple[str, ...]) -> Iterator[Source]:
    real = os.path.realpath(folder)
    # A link up to or above any folder on the way here would lead back here.
    if any((parent + os.sep).startswith(real.rstrip(os.sep) + os.sep) for parent in parents):
        yield _source(folder, 0, "a link that loops")
        return
    try:
        names = os.listdir(real)
    except OSError as error:
        raise CorpusError(f"{folder}: {why(error)}. Make it readable or move it.") from error
    if is_work_folder(names):
        yield _source(folder, 0, "vocabframe's own work folder")
        return
    litter = litter_among(real, names)
    for name in names:
        yield from _entry(os.path.join(folder, name), (*parents, real), litter.get(name))


def _entry(path: str, parents: tuple[str, ...], litter: str | None) -> Iterator[Source]:
    if litter:
        yield _source(path, 0, litter)
        return
    try:
        status = os.stat(path)
    except OSError as error:
        if not os.path.islink(path):
            raise CorpusError(f"{path}: {why(error)}. Make it readable or move it.") from error
        yield _source(path, 0, "a link that loops or leads nowhere")
        return
    if stat.S_ISDIR(status.st_mode):
        yield from _walk(path, parents)
    elif stat.S_ISREG(status.st_mode):
        yield _source(path, status.st_size)
    else:
        yield _source(path, 0, "not a regular file")


def _listed(manifest: Path) -> Iterator[Source]:
    """Relative paths start at the manifest's folder, or else at the current one."""
    try:
        lines = os.fsdecode(manifest.read_bytes()).removeprefix("\ufeff").split("\n")
    except OSError as error:
        raise CorpusError(f"{manifest}: {why(error)}. Check the path.") from error
    rows = [(n, *_parse(line.rstrip("\r"))) for n, line in enumerate(lines, 1) if line.strip()]
    if not rows:
        raise CorpusError(f"{manifest} lists no files. Put one path on each line.")
    base = _base(manifest.parent, [path for _, path, _ in rows])
    for number, path, digest in rows:
        try:
            name = path if remote.is_url(path) else os.path.join(base, path)
            found = _expand(name) if digest is None or remote.is_url(name) else []
            yield from (replace(source, sha256=digest) for source in found or [_named(name)])
        except CorpusError as error:
            raise CorpusError(f"{manifest}, line {number}: {error}") from error


def _base(folder: Path, paths: Sequence[str]) -> str:
    bases = ("" if folder == Path() else str(folder), "")
    return max(bases, key=lambda base: sum(os.path.exists(os.path.join(base, p)) for p in paths))


def _parse(line: str) -> tuple[str, str | None]:
    found = _SHA256SUM.fullmatch(line)
    if not found:
        return line, None
    path = found[3]
    if found[1]:  # sha256sum's sign that the name is escaped
        path = re.sub(r"\\(.)", lambda m: {"n": "\n", "r": "\r"}.get(m[1], m[1]), path)
    return path, found[2].lower()
