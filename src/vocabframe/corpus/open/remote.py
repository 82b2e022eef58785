"""Sources in object storage and on the web, through fsspec."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

from vocabframe.corpus import urls
from vocabframe.corpus.open.streams import changed
from vocabframe.corpus.sources import Source, by_suffix
from vocabframe.errors import CorpusError, MissingExtraError, Place, VocabframeError, require

# What stores call the mark of an object's version, the surest first.
_VERSIONS = ("ETag", "etag", "generation", "blob_id", "mtime", "Last-Modified", "created")


def system_of(url: str) -> tuple[Any, str]:
    """fsspec's file system for a URL, and the path within it."""
    fsspec, options = require("fsspec", "cloud"), {}
    if "s3://" in url:
        require("s3fs", "cloud")
    if own := urls.on_the_web(url):
        from urllib.request import getproxies  # slow to import

        client = {
            # Of a .gz file, `Content-Encoding: gzip` tells of its own packing.
            "auto_decompress": by_suffix(own).compression != "gzip",
            # Only for a proxy, since it also has the passwords of ~/.netrc sent.
            "trust_env": bool({"http", "https"} & set(getproxies())),
        }
        # Left to itself, the client would spell a signature's escapes in its own way.
        encoded = urls.is_http(url) and "%" in url and " " not in url
        web = {"get_client": _client, "client_kwargs": client, "encoded": encoded}
        options = {own.partition(":")[0]: web}
    with failing_as(url):  # some stores connect at once
        return cast(tuple[Any, str], fsspec.core.url_to_fs(url, **options))


async def _client(**options: Any) -> Any:
    """The stores' own clients try a request again, and fsspec's for HTTP does not."""
    aiohttp, retry = require("aiohttp", "cloud"), require("aiohttp_retry", "cloud")
    passing = {aiohttp.ClientConnectionError, TimeoutError}
    return retry.RetryClient(
        retry_options=retry.ExponentialRetry(5, statuses={408, 429}, exceptions=passing),
        timeout=aiohttp.ClientTimeout(sock_connect=60, sock_read=300),
        headers={"Accept-Encoding": "identity"},
        **options,
    )


def version_of(info: Mapping[str, Any]) -> str | None:
    return next((str(info[key]).strip('"') for key in _VERSIONS if info.get(key)), None)


@contextmanager
def failing_as(url: str) -> Iterator[None]:
    try:
        yield
    except VocabframeError:
        raise
    except ImportError as error:
        raise MissingExtraError(f"{Place(urls.shown(url))}: {error}") from None
    except Exception as error:  # each store's client has exceptions of its own
        # fsspec turns every failed request for a size into FileNotFoundError.
        cause = (urls.on_the_web(url) and error.__cause__) or error
        problem = " ".join(urls.scrubbed(str(cause), url).split()).rstrip(".")
        raise CorpusError(
            f"{Place(urls.shown(url))}: {type(cause).__name__}: {problem}. "
            "Check the URL, the connection and your credentials."
        ) from None  # the cause may hold credentials


@contextmanager
def asking(url: str) -> Iterator[tuple[Any, str]]:
    with failing_as(url):
        yield system_of(url)


class RemoteFile(io.RawIOBase):
    """fsspec's file, held to the size and the version that were listed."""

    _file: Any = None

    def __init__(self, source: Source) -> None:
        self._source, self._position, self._reads = source, 0, 0
        self._system, self._path = system_of(source.location)
        self._is_stream = urls.is_http(source.location)  # not every server serves ranges
        options = {"block_size": 0, "size": -1} if self._is_stream else {"cache_type": "none"}
        with failing_as(source.location):
            self._system.invalidate_cache(self._path)
            self._file = self._system.open(self._path, "rb", **options)
            if self._differs(getattr(self._file, "details", None) or {}):
                raise changed(source)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return not self._is_stream

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = self._position if self._is_stream else self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._reads += self._position < (self._source.size or 0)
        with failing_as(self._source.location):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        if not data and self._source.size not in (None, self._position):
            raise changed(self._source, self._position)
        return len(data)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()

    def has_changed(self) -> bool:
        """Whether what was read may be of two versions."""
        if self._reads < 2 or self._is_stream:
            return False
        with failing_as(self._source.location):
            self._system.invalidate_cache(self._path)
            return self._differs(self._system.info(self._path))

    def _differs(self, info: Mapping[str, Any]) -> bool:
        pairs = (info.get("size"), self._source.size), (version_of(info), self._source.version)
        return any(None not in pair and pair[0] != pair[1] for pair in pairs)
