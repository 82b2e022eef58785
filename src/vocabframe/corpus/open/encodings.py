"""Any encoding to UTF-8. Bad bytes stay bad, for each format to judge document by document."""

import codecs
from collections.abc import Iterable, Iterator

from vocabframe.corpus.open.streams import DamagedError
from vocabframe.errors import CorpusError, Flag, Place

SNIFF = 8192  # how far "early" reaches

# UTF-32 comes before UTF-16, whose mark begins its own.
_MARKED = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
# What cannot be decoded, and half a surrogate pair, become byte 0xFF, which no UTF-8 holds.
codecs.register_error(
    "vocabframe",
    lambda error: (
        (b"\xff" * (error.end - error.start), error.end)
        if isinstance(error, UnicodeEncodeError)
        else ("\udcff", getattr(error, "end", 0))
    ),
)


def as_utf8(data: bytes, name: object) -> bytes:
    """A small file's bytes, read as a source's are."""
    return b"".join(to_utf8([data], *by_mark(data, name)))


def by_mark(head: bytes, name: object) -> tuple[str, int]:
    """`detect`, for text whose encoding no option names."""
    encoding, mark = detect(head, None)
    if not mark and has_many_nuls(head[:SNIFF]):
        raise CorpusError(
            f"{Place(name)} has NUL bytes, as UTF-16 without a byte-order mark does. Save it as "
            f"UTF-8, since {Flag('encoding')} is only for the sources of a corpus."
        )
    return encoding, mark


def has_many_nuls(head: bytes) -> bool:
    return head.count(0) * 500 > len(head)  # scraped text may hold one or two


def to_utf8(blocks: Iterable[bytes], encoding: str, mark: int) -> Iterator[bytes]:
    blocks = _without(mark, blocks) if mark else blocks
    return iter(blocks) if encoding == "utf-8" else _recoded(blocks, encoding)


def _without(start: int, blocks: Iterable[bytes]) -> Iterator[bytes]:
    for block in blocks:
        yield block[start:]
        start = max(start - len(block), 0)


def _recoded(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(blocks, encoding, "vocabframe"):
            yield text.encode("utf-8", "vocabframe")
    except UnicodeError as error:  # some codecs give up, whatever they are told
        raise DamagedError(f"this is not {encoding} ({error})") from error


def detect(head: bytes, named: str | None) -> tuple[str, int]:
    """The encoding and the length of its byte-order mark. A mark outranks `--encoding`."""
    for encoding in _MARKED:
        if head.startswith(mark := "\ufeff".encode(encoding)):
            return encoding, len(mark)
    return codecs.lookup(named or "utf-8").name.removesuffix("-sig"), 0
