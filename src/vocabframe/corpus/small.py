"""A short cut for small plain files, of which a source tree has tens of thousands."""

import hashlib
import os
import re

from vocabframe.config import ReadConfig
from vocabframe.corpus.manifest import SourceRecord
from vocabframe.corpus.opening import stamp
from vocabframe.corpus.reading import is_utf8
from vocabframe.corpus.sources import Source

# A byte-order mark, a Git LFS pointer, or what may be JSON Lines.
_NEEDS_A_LOOK = re.compile(rb"\xef\xbb\xbf|version https|\s*\{")


def may_read_small(config: ReadConfig) -> bool:
    return not (config.per_line or config.encoding or config.count_field or config.by)


def read_small(source: Source, config: ReadConfig, block: int) -> tuple[SourceRecord, bytes] | None:
    """The record and the one document that `read_file` would give, or None to leave it to that."""
    if source.ignored or source.member or source.span or source.sha256 or source.fault:
        return None
    if not source.size or source.size > block or not os.path.isabs(source.location):
        return None
    if source.announced[1] or source.format(config) != "text":
        return None
    try:
        handle = os.open(source.location, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            before, data = stamp(handle), os.read(handle, source.size + 1)
            is_whole = len(data) == source.size and stamp(handle) == before
        finally:
            os.close(handle)
    except OSError:
        return None
    if not is_whole or b"\0" in data or _NEEDS_A_LOOK.match(data) or not is_utf8(data):
        return None
    digest = hashlib.sha256(data).hexdigest()
    return SourceRecord(source.path, digest, len(data), 1, reading="text utf-8", texts=1), data
