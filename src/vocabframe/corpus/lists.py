"""The file behind `--manifest`: paths, one a line, or as sha256sum writes them."""

import os
import re
from pathlib import Path

from vocabframe.corpus import urls
from vocabframe.corpus.encodings import as_utf8
from vocabframe.errors import CorpusError, why

_DIGEST = "(?P<digest>[0-9a-fA-F]{64})"
_FORMS = (
    re.compile(rf"\\?{_DIGEST} [ *](?P<path>.+)"),
    re.compile(rf"\\?SHA2?-?256 ?\((?P<path>.+)\) ?= {_DIGEST}"),  # with --tag, and OpenSSL's
)


def read_list(manifest: Path) -> list[tuple[int, str, str | None]]:
    """(line, path, digest). Relative paths start at the file's folder, or at the current one."""
    try:
        lines = re.split(r"\r*\n|\r", os.fsdecode(as_utf8(manifest.read_bytes())))
    except OSError as error:
        raise CorpusError(f"{manifest}: {why(error)}. Check the path.") from error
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
        raise CorpusError(f"{manifest} lists no files. Put one path on each line.")
    return listed


def _parse(line: str) -> tuple[str, str | None]:
    found = next(filter(None, (form.fullmatch(line) for form in _FORMS)), None)
    if not found:
        return line, None
    path = found["path"]
    if line.startswith("\\"):  # sha256sum's sign that the name is escaped
        path = re.sub(r"\\(.)", lambda m: {"n": "\n", "r": "\r"}.get(m[1], m[1]), path)
    return path, found["digest"].lower()
