"""Every rule for where text may be cut without changing its tokens.

A rule looks at the two bytes that meet at a place, so it needs no decoding, and it gives the same
answer wherever a block of text begins. Fewer cuts are always safe; they only cost time.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import numpy.typing as npt

Codes = npt.NDArray[np.uint8]
Mask = npt.NDArray[np.bool_]
Bytes = frozenset[int]

_CACHED = 2**18  # bytes whose masks fit in the processor's cache
_WIDE_BLANKS = [int.from_bytes(c.encode()) for c in map(chr, range(0x80, 0x3001)) if c.isspace()]


@dataclass(frozen=True)
class Cut:
    """Cuts where a byte of a pair's first set meets one of its second, or else everywhere else."""

    pairs: tuple[tuple[Bytes, Bytes], ...]
    joins: bool = False  # the pairs name what stays together
    spares_wide_blanks: bool = False  # no cut after a blank of several bytes, such as U+3000

    def starts(self, codes: Codes) -> Mask:
        """For each byte, whether a cut stands before it. None stands before the first."""
        starts = np.zeros(len(codes), np.bool_)
        for at in range(0, len(codes), _CACHED):
            part = codes[at : at + _CACHED + 1]
            among = {each: _among(part, each) for each in set(sum(self.pairs, ()))}
            for before, after in self.pairs:
                starts[at + 1 : at + len(part)] |= among[before][:-1] & among[after][1:]
        starts[1:] ^= self.joins
        if self.spares_wide_blanks:
            places = np.flatnonzero(starts[1:] & (codes[:-1] > 127)) + 1
            a, b, c = (codes.take(places - n, mode="clip").astype(np.uint32) for n in (3, 2, 1))
            last = np.where(b >= 0xC0, b << 8 | c, a << 16 | b << 8 | c)
            starts[places[np.isin(last, _WIDE_BLANKS)]] = False
        return starts


@cache
def ranges(values: Bytes) -> list[tuple[int, int]]:
    """(first, last) of each run: {1, 2, 5} gives (1, 2), (5, 5)."""
    firsts, lasts = (sorted(v for v in values if v + step not in values) for step in (-1, 1))
    return list(zip(firsts, lasts, strict=True))


def _among(codes: Codes, values: Bytes) -> Mask:
    found = np.zeros(len(codes), np.bool_)
    for first, last in ranges(values):
        found |= codes - first <= last - first  # a byte below `first` wraps round to a high one
    return found


def _span(first: int, last: int) -> Bytes:
    return frozenset(range(first, last + 1))


_ANY, _BLANK = _span(0, 255), frozenset(b" \t\n\v\f\r")
_SOLID = _ANY - _BLANK
_CRLF = (frozenset(b"\r"), frozenset(b"\n"))
_IN_A_WORD = frozenset(b for b in _ANY if b > 127 or chr(b).isalnum() or b == ord("'"))
_MARK = _span(0xCC, 255)  # may sit on any symbol; the first mark, U+0300, begins with 0xCC


def _words(inside: Bytes) -> Cut:
    return Cut(((inside, inside), (_SOLID, _MARK), _CRLF), joins=True)


NOWHERE = Cut(())
# Before an ASCII blank that follows no blank of any kind.
BEFORE_BLANKS = Cut(((_SOLID - _span(0x1C, 0x1F), _BLANK),), spares_wide_blanks=True)
# The same for rules that know no blanks but ASCII's.
BEFORE_ASCII_BLANKS = Cut(((_SOLID, _BLANK),))
# Before a U+0020 that follows neither a blank nor a control, which a normalizer might delete.
BEFORE_SPACES = Cut(((_span(33, 255), frozenset(b" ")),), spares_wide_blanks=True)
BEFORE_EACH_SPACE_AND_LF = Cut(((_ANY, frozenset(b" \n")),))
AROUND_BLANKS = Cut(((_SOLID, _SOLID), _CRLF), joins=True)
AROUND_WORDS = _words(_IN_A_WORD)
# Lower-casing tells a final sigma by looking past these.
AROUND_CASED_WORDS = _words(_IN_A_WORD | frozenset(b".:^`"))
