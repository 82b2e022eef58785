"""Sources in object storage and on the web, through fsspec."""

import io
import re
import shutil
import tempfile
import time
import urllib.request
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from vocabframe.corpus import urls
from vocabframe.corpus.open.streams import changed
from vocabframe.corpus.sources import Source, by_suffix
from vocabframe.errors import CorpusError, MissingExtraError, Place, require, words_of

T = TypeVar("T")
_ATTEMPTS = 5
_SKIP = 2**20  # up to so many bytes are sooner read and dropped than asked for anew
# What stores call the mark of an object's version, the surest first.
_VERSIONS = ("ETag", "etag", "generation", "blob_id", "mtime", "Last-Modified", "created")


def system_of(url: str, *, as_sent: bool = False) -> tuple[Any, str]:
    """fsspec's file system for a URL, and the path within it."""
    fsspec = require("fsspec", "cloud")
    if "s3://" in url:
        require("s3fs", "cloud")
    options = {}
    if own := urls.on_the_web(url):
        client = {"auto_decompress": not as_sent}
        # Left to itself, the client would spell a signature's escapes in its own way.
        encoded = urls.is_http(url) and "%" in url and " " not in url
        options = {
            own.partition(":")[0]: {"client_kwargs": client, "encoded": encoded, **_proxy(own)}
        }
    try:
        system, path = fsspec.core.url_to_fs(url, **options)
    except ImportError as error:
        raise MissingExtraError(f"{Place(urls.shown(url))}: {words_of(error)}") from None
    except Exception as error:  # some stores connect at once
        raise _failed(url, error) from None
    return system, path


def _proxy(url: str) -> dict[str, str]:
    """aiohttp's own `trust_env` would also send the passwords of ~/.netrc."""
    scheme, host = re.split("://(?:[^/]*@)?|/", url)[:2]
    proxy = urllib.request.getproxies().get(scheme.lower())
    if not proxy or urllib.request.proxy_bypass(host):
        return {}
    return {"proxy": proxy if "://" in proxy else f"http://{proxy}"}


def comes_as_sent(source: Source) -> bool:
    """Of a .gz file, `Content-Encoding: gzip` may mean its own packing or a second one.

    Only the bytes can tell, so they are not decoded. That header leaves the size unknown.
    """
    own = urls.on_the_web(source.location)
    return source.size is None and own is not None and by_suffix(own)[1] == "gzip"


def version_of(info: Mapping[str, Any]) -> str | None:
    return next((str(info[key]).strip('"') for key in _VERSIONS if info.get(key)), None)


def retried(url: str, request: Callable[[], T]) -> T:
    attempt = 0
    while True:
        try:
            return request()
        except CorpusError:
            raise
        except Exception as error:  # each store's client has exceptions of its own
            attempt += 1
            if _is_final(_cause(url, error)) or attempt == _ATTEMPTS:
                raise _failed(url, error) from None  # the cause may hold credentials
            time.sleep(0.1 * 2**attempt)


def _cause(url: str, error: Exception) -> BaseException:
    """fsspec turns every failed request for a size into FileNotFoundError."""
    return error.__cause__ if urls.on_the_web(url) and error.__cause__ else error


def _is_final(error: BaseException) -> bool:
    if isinstance(status := getattr(error, "status", None), int):
        return 400 <= status < 500 and status not in (408, 429)
    is_refusal = isinstance(error, FileNotFoundError | PermissionError)
    return is_refusal or "Credential" in type(error).__name__


def _failed(url: str, error: Exception) -> CorpusError:
    cause = _cause(url, error)
    return CorpusError(
        f"{Place(urls.shown(url))}: {type(cause).__name__}: {urls.scrubbed(str(cause), url)}. "
        "Check the URL, the endpoint and your credentials."
    )


class RemoteFile(io.RawIOBase):
    """fsspec's file, opened again where it stood when a connection drops."""

    def __init__(self, source: Source) -> None:
        self._file: Any = None
        self._source, self._position = source, 0
        self._version = source.version
        self._at = 0  # where `_file` stands
        self._system, self._path = system_of(source.location, as_sent=comes_as_sent(source))
        self._http = urls.is_http(source.location)
        self._crc: int | None = 0  # of all before `_position`, while that was read in one run
        self._reads = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = max(offset + (0, self._position, self._source.size or 0)[whence], 0)
        if position != self._position:
            self._position, self._crc = position, None
        return position

    def readinto(self, buffer: Any) -> int:
        if self._source.size is not None and self._position >= self._source.size:
            return 0
        data = retried(self._source.location, lambda: self._read(len(buffer)))
        buffer[: len(data)] = data
        self._position = self._at = self._position + len(data)
        self._reads += 1
        if self._http and self._crc is not None:
            self._crc = zlib.crc32(data, self._crc)
        return len(data)

    def close(self) -> None:
        self._drop()
        super().close()

    def has_changed(self) -> bool:
        """Whether what was read may be of two versions."""
        if self._reads < 2 or self._source.size is None:
            return False
        self._system.invalidate_cache(self._path)
        info = retried(self._source.location, lambda: self._system.info(self._path))
        return self._differs(info["size"], version_of(info))

    def _read(self, size: int) -> bytes:
        try:
            if self._file is not None and self._at != self._position:
                self._move()
            if self._file is None:
                self._open_stream() if self._http else self._open()
            data: bytes = self._file.read(size)
            if not data and self._source.size is not None:
                raise ConnectionError(f"it ended after {self._position:,} bytes")
        except Exception:
            self._drop()
            raise
        return data

    def _move(self) -> None:
        if not hasattr(self._file, "r"):  # only an HTTP stream has a response, and cannot seek
            self._file.seek(self._position)
        elif 0 < self._position - self._at <= _SKIP:
            self._pass(self._position - self._at)
        else:
            self._drop()

    def _open(self) -> None:
        # A listing in the cache saves a request, unless it shows a folder of the same name.
        if self._reads or self._system.info(self._path)["type"] == "directory":
            self._system.invalidate_cache(self._path)
        self._file = self._system.open(self._path, "rb", cache_type="none")
        details = getattr(self._file, "details", None) or {}
        if self._differs(details.get("size"), version_of(details)):
            raise changed(self._source)
        self._file.seek(self._position)

    def _open_stream(self) -> None:
        """One response for all that is left, since not every server serves ranges."""
        headers = {"Accept-Encoding": "identity"}
        # Without a version, only reading it all again shows that the start is still the same.
        again = self._crc is not None and self._version is None
        if self._position and not again:
            headers["Range"] = f"bytes={self._position}-"
        timeout = require("aiohttp", "cloud").ClientTimeout(sock_connect=60, sock_read=300)
        self._file = self._system.open(
            self._path, "rb", block_size=0, size=-1, headers=headers, timeout=timeout
        )
        response = self._file.r
        whole = response.status != 206
        sized = whole and "Content-Encoding" not in response.headers
        version = version_of(response.headers)
        if not self._reads and version != self._version:  # some servers stamp each response anew
            self._version = None
        if self._differs(response.content_length if sized else None, version):
            raise changed(self._source)
        if not whole or not self._position:
            return
        if self._crc is None:  # a reader that jumps about would fetch it all for each jump
            copy = tempfile.TemporaryFile()  # noqa: SIM115
            with self._file as stream:
                self._file = copy
                shutil.copyfileobj(stream, copy)
            copy.seek(self._position)
        elif self._pass(self._position) != self._crc:
            raise changed(self._source)

    def _pass(self, size: int) -> int:
        """Read on without keeping the bytes, and give their CRC."""
        crc = 0
        while size:
            if not (data := self._file.read(min(size, _SKIP))):
                raise ConnectionError("it ended early")
            crc, size = zlib.crc32(data, crc), size - len(data)
        return crc

    def _differs(self, size: int | None, version: str | None) -> bool:
        pairs = ((size, self._source.size), (version, self._version))
        return any(None not in pair and pair[0] != pair[1] for pair in pairs)

    def _drop(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()
