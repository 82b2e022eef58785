"""Folders on a disk and in a store, shown alike so that one walk serves them all."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

from vocabframe.corpus import urls
from vocabframe.corpus.find.ignored import HEAD, head_of
from vocabframe.corpus.open import remote
from vocabframe.corpus.sources import Source
from vocabframe.errors import CorpusError, Flag, Place, system_reason

NOWHERE, NO_FILE = "a link that loops or leads nowhere", "not a regular file"
Entry = tuple[str, Source | None]  # a name in a folder, and its file, or None for a folder


class Tree(Protocol):
    """The path of a folder ends in a slash, or is empty."""

    def entries(self, folder: str) -> Iterator[Entry]: ...

    def passed(self, path: str, reason: str) -> Source:
        """The path as one that is passed over."""

    def head(self, file: Source) -> bytes:
        """The start of a file that may mark others as no part of the corpus."""


def readable(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "backslashreplace")


def unreadable(path: object, error: Exception) -> CorpusError:
    return CorpusError(f"{Place(path)}: {system_reason(error)}. Check the path.")


class LocalTree:
    exists = staticmethod(os.path.lexists)

    def entries(self, folder: str) -> Iterator[Entry]:
        place = os.path.join(os.path.abspath(folder), "")
        try:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(place) as found:
                yield from ((entry.name, self._file(folder + entry.name, entry)) for entry in found)
        except OSError as error:
            raise unreadable(folder, error) from error

    def _file(self, path: str, entry: os.DirEntry[str]) -> Source | None:
        if entry.is_symlink() and not os.path.exists(entry):
            return self.passed(path, NOWHERE)
        if entry.is_dir():
            loops = entry.is_symlink() and _leads_back(Path(entry))
            return self.passed(path, "a link that loops") if loops else None
        try:
            size = entry.stat().st_size
        except OSError as error:
            return Source(readable(path), entry.path, 0, fault=system_reason(error))
        return Source(readable(path), entry.path, size, None if entry.is_file() else NO_FILE)

    def look(self, path: str) -> Source | None:
        """The file or pipe at a path, or None for a folder."""
        try:
            size = os.stat(path).st_size
        except (OSError, ValueError) as error:
            raise unreadable(path, error) from error
        file = Source(readable(path), os.path.abspath(path), size if os.path.isfile(path) else None)
        return None if os.path.isdir(path) else file

    def passed(self, path: str, reason: str) -> Source:
        return Source(readable(path), os.path.abspath(path), 0, reason)

    def head(self, file: Source) -> bytes:
        return head_of(file.location)


def _leads_back(link: Path) -> bool:
    """Whether it leads to a folder on the way to itself, or above one."""
    return any(folder.resolve().is_relative_to(link.resolve()) for folder in link.parents)


class RemoteTree:
    """Paths are URLs, so that each keeps its host, its credentials and the rest of its chain."""

    def __init__(self, url: str) -> None:
        self._before, self.root, self._after = urls.parts(url)
        remote.system_of(url)[0].invalidate_cache()

    def exists(self, path: str) -> bool:
        with remote.asking(self._url(path)) as (system, inner):
            return bool(system.exists(inner))

    def entries(self, folder: str) -> Iterator[Entry]:
        infos: list[Any] = []
        with remote.asking(self._url(folder)) as (system, inner):
            with suppress(FileNotFoundError, NotADirectoryError):
                infos = system.ls(inner, detail=True)
            own = inner.strip("/")
            for info in infos:
                if info["name"].strip("/") != own:
                    name = info["name"].rstrip("/").rpartition("/")[2]
                    yield name, self._file(folder + name, info)
                elif info["type"] == "directory":  # its own marker, or keys with "//" in them
                    for key, doubled in system.find(inner, detail=True).items():
                        if (name := key[len(own) + 1 :]).startswith("/"):
                            yield name, self._file(folder + name, doubled)

    def look(self, path: str) -> Source | None:
        with remote.asking(self._url(path)) as (system, inner):
            return None if path.endswith("/") else self._file(path, system.info(inner))

    def _file(self, path: str, info: Any) -> Source | None:
        url = self._url(path)
        file = Source(urls.shown(url), url, info["size"], version=remote.version_of(info))
        return None if info["type"] == "directory" else file

    def passed(self, path: str, reason: str) -> Source:
        return Source(urls.shown(url := self._url(path)), url, 0, reason)

    def head(self, file: Source) -> bytes:
        with io.BufferedReader(remote.RemoteFile(file)) as opened:
            return opened.read(HEAD)

    def _url(self, path: str) -> str:
        return self._before + path + self._after


def web_file(url: str) -> Source:
    """HTTP has no folders, and an index page need not link to all that one holds."""
    path, info = urlsplit(own := urls.parts(url)[1]).path, {}
    if path.strip("/") and not path.endswith("/") and "*" not in path:
        with remote.asking(url) as (system, inner):
            info = system.info(inner)
    if not info or unquote(urlsplit(info.get("url", own)).path) == f"{unquote(path)}/":
        raise CorpusError(
            f"{Place(urls.shown(url))} is a folder or a glob on a web server, which cannot be "
            f"listed reliably. Put its files' URLs in a file, one a line, for {Flag('manifest')}."
        )
    return Source(urls.shown(url), url, info["size"], version=remote.version_of(info))
