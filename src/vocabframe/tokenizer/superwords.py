"""Byte-level BPE whose later tokens hold several words, so that not every space is a place to cut.

No merge crosses a place that no token spans. That gives back some of the spaces.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from vocabframe.engine import cuts
from vocabframe.native.encode import Ids, Merges, Rows
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.known import KnownChunks

STOPS = " ,、。，"  # before which a long line is cut, and at which `grow` ends a word
_TABLE = 80 * 10**6  # bytes of words that are remembered
_SPACE = ord(" ")


class TwoStages:
    """`Merges` for phrases. Those before the first that crosses a space run once on each word."""

    def __init__(self, of_byte: Ids, merges: Ids) -> None:
        first = _within_words(of_byte, merges)
        self._early = Merges(of_byte, merges[:first])
        self._late = Merges(of_byte, merges[first:]) if first < len(merges) else None
        self._cut = cuts.BEFORE_WORDS if first else cuts.NOWHERE
        self._words = KnownChunks()

    def apply(self, phrases: pa.Array) -> Rows:
        rows = self._words.encode(phrases, self._cut, self._early.apply, _TABLE)
        return self._late.continued(rows) if self._late else rows


def _within_words(of_byte: Ids, merges: Ids) -> int:
    """How many merges may go first. None, if a later one makes what one of them takes."""
    ends = {id: (byte, byte) for byte, id in enumerate(of_byte.tolist())}
    solid = cuts.BEFORE_WORDS.pairs[0][0]
    for rank, (left, right, token) in enumerate(merges.tolist()):
        if left not in ends or right not in ends or token in ends:
            return 0
        if ends[right][0] == _SPACE and ends[left][1] in solid:
            return 0 if np.isin(merges[rank:, 2], list(ends)).any() else rank
        ends[token] = ends[left][0], ends[right][1]
    return len(merges)


def cut_for(tokens: Iterable[bytes], added: Iterable[AddedToken]) -> cuts.Cut | None:
    """After line ends, and at a space after a byte that no token has before one."""
    for token in added:
        if (
            token.lstrip
            or token.rstrip
            or token.single_word
            or re.search(r"[\r\n][^\r\n]", token.content)
        ):
            return None
    data = np.frombuffer(b"\n".join(tokens), np.uint8)
    joined = frozenset(np.unique(data[:-1][data[1:] == _SPACE]).tolist())
    ((solid, space),) = cuts.BEFORE_WORDS.pairs
    return cuts.Cut((*cuts.AFTER_LINES.pairs, (solid - joined, space)))


def spanning(tokens: Iterable[bytes]) -> Callable[[str, int], bool]:
    """A test of whether some token could lie across a place in a text."""
    rests = defaultdict[bytes, list[bytes]](list)
    for token in tokens:
        for at in range(1, len(token)):
            rests[token[:at]].append(token[at:])
    reach = max(map(len, rests), default=0)

    def is_spanned(text: str, at: int) -> bool:
        left, right = text[max(at - reach, 0) : at].encode(), text[at : at + reach].encode()
        starts = (left[-size:] for size in range(1, min(reach, len(left)) + 1))
        return any(right.startswith(tuple(rests.get(start, ()))) for start in starts)

    return is_spanned
