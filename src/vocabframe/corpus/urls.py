"""The parts of a URL, and how to show one without its credentials."""

import re

_SCHEME = re.compile(r"(?:[A-Za-z][A-Za-z0-9+]+::)*[A-Za-z][A-Za-z0-9+]+://")
_HTTP = re.compile(r"https?://", re.IGNORECASE)
_LINK = re.compile(r"::(?=[A-Za-z][A-Za-z0-9+]+(?::/|::))")  # between a chain's URLs; not in [::1]
_QUERY = re.compile(r"\?[\w.-]+=.*", re.DOTALL)  # elsewhere than in HTTP, a lone ? is a wildcard


def is_url(name: str) -> bool:
    return _SCHEME.match(name) is not None


def is_http(url: str) -> bool:
    return _HTTP.match(url) is not None


def on_the_web(url: str) -> str | None:
    """The HTTP URL that ends a chain or stands alone, without its query."""
    last = _LINK.split(url)[-1]
    return _without_query(last) if is_http(last) else None


def parts(url: str) -> tuple[str, str, str]:
    """What stands before the URL that holds the path, that URL, and what follows its path.

    "simplecache::https://h/a?k=1" gives ("simplecache::", "https://h/a", "?k=1").
    """
    own = next(link for link in _LINK.split(url) if "://" in link)
    start, own = url.index(own), _without_query(own)
    return url[:start], own, url[start + len(own) :]


def shown(url: str) -> str:
    """Without a password or a query, either of which may grant access."""
    links = []
    for link in _LINK.split(url):
        # In HTTP, a token often stands in the user's place.
        user = r"://[^/]*@" if is_http(link) else r"://[^/:]*:(?!\d+/)[^@]*@(?:[^/]*@)?"
        links.append(_without_query(re.sub(user, "://", link, count=1)))
    return "::".join(links)


def scrubbed(message: str, url: str) -> str:
    """Another library's message about `url`, which may quote it or where it led."""
    message = message.replace(url, shown(url))
    for secret in re.findall(r"://[^/:]*:([^@]+)@", url):
        message = message.replace(secret, "***")
    return re.sub(r"\?[^\s'\"]+|(?<=://)[^\s/]*@", "", message)


def _without_query(url: str) -> str:
    return re.split("[?#]", url, maxsplit=1)[0] if is_http(url) else _QUERY.sub("", url)
