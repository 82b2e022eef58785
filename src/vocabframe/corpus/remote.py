"""Sources in object storage, through fsspec."""

import io
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from vocabframe.errors import CorpusError, MissingExtraError, require

T = TypeVar("T")
_ATTEMPTS = 5


def is_url(name: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+]+://", name) is not None


def list_files(url: str) -> Iterator[tuple[str, int | None, bool, str | None]]:
    """(url, size, named, why it is passed over) for an object, a prefix or a glob."""
    system, path = _system(url)
    system.invalidate_cache()

    def look() -> dict[str, Any]:
        if re.search(r"[*?\[]", path) and not system.exists(path):
            return dict(system.glob(path, detail=True))
        if system.isfile(path):
            return {path: system.info(path)}
        return dict(system.find(path, detail=True))

    fixed = re.split(r"[*?\[]", path, maxsplit=1)[0]
    for name, info in _retried(url, look).items():
        if info["type"] == "file" and not name.endswith("/"):
            hidden = name != path and "/." in "/" + name[len(fixed) :]
            full = system.unstrip_protocol(name)
            yield full, info["size"], name == path, "hidden" if hidden else None


class RemoteFile(io.RawIOBase):
    """Reads by byte range, so that a dropped connection costs one request and not the file."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._position = url, size, 0
        self._system, self._path = _system(url)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._size)
        if start >= end:
            return 0

        def fetch() -> bytes:
            data: bytes = self._system.cat_file(self._path, start=start, end=end)
            if len(data) != end - start:
                raise ConnectionError(f"got {len(data):,} bytes instead of {end - start:,}")
            return data

        buffer[: end - start] = _retried(self._url, fetch)
        self._position = end
        return end - start


def _system(url: str) -> tuple[Any, str]:
    fsspec = require("fsspec", "cloud")
    if url.startswith("s3"):
        require("s3fs", "cloud")
    try:
        system, path = fsspec.core.url_to_fs(url)
    except ImportError as error:
        raise MissingExtraError(f"{url}: {error}") from error
    except ValueError as error:
        raise CorpusError(f"{url}: {error}. Check the URL.") from error
    return system, path


def _retried(url: str, request: Callable[[], T]) -> T:
    attempt = 0
    while True:
        try:
            return request()
        except Exception as error:  # each store's client has exceptions of its own
            attempt += 1
            final = isinstance(error, FileNotFoundError | PermissionError)
            if final or "Credential" in type(error).__name__ or attempt == _ATTEMPTS:
                raise CorpusError(
                    f"{url}: {type(error).__name__}: {error}. "
                    "Check the URL, the endpoint and your credentials."
                ) from error
            time.sleep(0.1 * 2**attempt)
