"""Folders on a disk and in a store, shown alike so that one walk serves them all."""

import glob
import io
import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote, urlsplit

from vocabframe.corpus import urls
from vocabframe.corpus.find.ignored import HEAD, head_of
from vocabframe.corpus.open import remote
from vocabframe.corpus.sources import Source
from vocabframe.errors import CorpusError, Flag, Place, system_reason

WILDCARD = re.compile(r"[*?\[]")
LOOP, NOWHERE = "a link that loops", "a link that loops or leads nowhere"
NO_FILE, EXCLUDED = "not a regular file", "excluded"


class Tree(ABC):
    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """What a folder holds. Anything else holds nothing."""

    @abstractmethod
    def look(self, path: str) -> Source | None:
        """The file at a path, or None for a folder."""

    @abstractmethod
    def passed(self, path: str, reason: str) -> Source:
        """The path as one that is passed over."""

    @abstractmethod
    def head(self, path: str) -> bytes:
        """The start of a file that may mark others as no part of the corpus."""

    def real(self, path: str) -> str:
        """With any links followed."""
        return path

    def join(self, folder: str, name: str) -> str:
        return folder + name if folder[-1:] in ("", "/", os.sep) else f"{folder}/{name}"


def readable(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "backslashreplace")


def unreadable(path: object, error: Exception) -> CorpusError:
    return CorpusError(f"{Place(path)}: {system_reason(error)}. Check the path.")


class LocalTree(Tree):
    def source(self, path: str, size: int | None, ignored: str | None = None) -> Source:
        shown = readable(path).replace(os.sep, "/")
        return Source(shown, os.path.abspath(path), size, ignored=ignored)

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(folder or ".")
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise unreadable(folder, error) from error

    def look(self, path: str) -> Source | None:
        try:
            status = os.stat(path)
        except OSError as error:
            if not os.path.islink(path):
                raise unreadable(path, error) from error
            return self.passed(path, NOWHERE)
        if stat.S_ISREG(status.st_mode):
            return self.source(path, status.st_size)
        return None if stat.S_ISDIR(status.st_mode) else self.passed(path, NO_FILE)

    def passed(self, path: str, reason: str) -> Source:
        return self.source(path, 0, reason)

    def head(self, path: str) -> bytes:
        return head_of(path)

    def real(self, path: str) -> str:
        return os.path.realpath(path).replace(os.sep, "/")

    def glob(self, pattern: str) -> Iterator[str]:
        return glob.iglob(pattern)


class RemoteTree(Tree):
    """Paths are URLs, so that each keeps its host, its credentials and the rest of its chain."""

    def __init__(self, url: str) -> None:
        self._before, self.root, self._after = urls.parts(url)
        self._listed: dict[str, list[str]] = {}
        self._infos: dict[str, Any] = {}
        remote.system_of(url)[0].invalidate_cache()

    def exists(self, path: str) -> bool:
        return bool(self._ask(path, lambda system, inner: system.exists(inner)))

    def names(self, folder: str) -> list[str]:
        folder = folder if folder.endswith("/") else f"{folder}/"
        if folder not in self._listed:
            found: dict[str, Any] = {}
            own = remote.system_of(self._url(folder))[1].strip("/")
            for info in self._ask(folder, _list):
                name = info["name"].rstrip("/").rpartition("/")[2]
                if info["name"].strip("/") == own:  # the folder's marker, or keys with "//" in them
                    found |= self._doubled(folder, own) if info["type"] == "directory" else {}
                    continue
                if name in found and found[name]["type"] != info["type"]:  # a store allows both
                    pair = sorted([found[name], info], key=lambda each: each["type"])
                    found[f"{name}/"], info = pair
                found[name] = info
            self._listed[folder] = [name for name in found if name not in ("", ".", "..")]
            self._infos |= {folder + name: info for name, info in found.items()}
        return self._listed[folder]

    def _doubled(self, folder: str, own: str) -> dict[str, Any]:
        keys = self._ask(folder, lambda s, inner: s.find(inner, detail=True))
        return {key[len(own) + 1 :]: keys[key] for key in keys if key.startswith(f"{own}//")}

    def look(self, path: str) -> Source | None:
        info = self._infos.get(path)
        if path.endswith("/") or (info and info["type"] == "directory"):
            return None
        if not info or info["size"] is None:
            info = self._ask(path, lambda system, inner: system.info(inner))
        if info["type"] == "directory":
            return None
        url = self._url(path)
        return Source(urls.shown(url), url, info["size"], version=remote.version_of(info))

    def passed(self, path: str, reason: str) -> Source:
        return Source(urls.shown(url := self._url(path)), url, 0, ignored=reason)

    def head(self, path: str) -> bytes:
        if (source := self.look(path)) is None:
            return b""
        with io.BufferedReader(remote.RemoteFile(source)) as file:
            return file.read(HEAD)

    def glob(self, pattern: str) -> Iterator[str]:
        """As `glob.glob` matches on a disk."""
        folder = fixed_folder(pattern)
        return self._matches(folder, pattern[len(folder) :])

    def _matches(self, folder: str, pattern: str) -> Iterator[str]:
        step, slash, rest = pattern.partition("/")
        for name in self.names(folder):
            if fnmatchcase(name, step) and (step.startswith(".") or not name.startswith(".")):
                path = self.join(folder, name)
                if not slash or self.look(path) is None:
                    yield from self._matches(path, rest) if rest else [path]

    def _url(self, path: str) -> str:
        return self._before + path + self._after

    def _ask(self, path: str, request: Any) -> Any:
        with remote.failing_as(url := self._url(path)):
            return request(*remote.system_of(url))


def web_file(url: str) -> Source:
    """HTTP has no folders, and an index page need not link to all that one holds."""
    path, info = urlsplit(own := urls.parts(url)[1]).path, {}
    if path.strip("/") and not path.endswith("/") and "*" not in path:
        with remote.failing_as(url):
            system, inner = remote.system_of(url)
            info = system.info(inner)
    if not info or unquote(urlsplit(info.get("url", own)).path) == f"{unquote(path)}/":
        raise CorpusError(
            f"{Place(urls.shown(url))} is a folder or a glob on a web server, which cannot be "
            f"listed reliably. Put its files' URLs in a file, one a line, for {Flag('manifest')}."
        )
    return Source(urls.shown(url), url, info["size"], version=remote.version_of(info))


def _list(system: Any, folder: str) -> Any:
    try:
        return system.ls(folder, detail=True)
    except (FileNotFoundError, NotADirectoryError):
        return []


def fixed_folder(pattern: str) -> str:
    """The folder before a pattern's first wildcard, with its slash."""
    host = re.match(r"\w+://[^/]*@|\w+://\[[^/]*", pattern)  # a password or an IPv6 address
    found = WILDCARD.search(pattern, host.end() if host else 0)
    return pattern[: pattern.rfind("/", 0, found.start() if found else len(pattern)) + 1]
