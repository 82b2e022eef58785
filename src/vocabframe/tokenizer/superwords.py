"""Byte-level BPE whose later tokens hold several words, so that not every space is a place to cut.

No merge crosses a place that no token spans. That gives back some of the spaces.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from vocabframe.engine import cuts
from vocabframe.native.encode import Ids, Merges, Rows
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.known import KnownChunks
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER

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


class Spans:
    """The places in a text across which one of these tokens could lie."""

    def __init__(self, entries: Iterable[str], added: Sequence[AddedToken]) -> None:
        self._tokens = [bytes(BYTE_OF_CHARACTER.get(c, 0) for c in entry) for entry in entries]
        self._tokens += [token.content.encode() for token in added]
        data = np.frombuffer(b"\n".join(self._tokens), np.uint8)
        joined = frozenset(np.unique(data[:-1][data[1:] == _SPACE]).tolist())
        ((solid, space),) = cuts.BEFORE_WORDS.pairs
        # After line ends, and at a space after a byte that no token has before one.
        cut = cuts.Cut((*cuts.AFTER_LINES.pairs, (solid - joined, space)))
        looks_around = any(t.lstrip or t.rstrip or t.single_word for t in added)
        has_lines = any(re.search(r"[\r\n][^\r\n]", token.content) for token in added)
        self.cut = None if looks_around or has_lines else cut
        self._reach = max(map(len, self._tokens))

    def cross(self, text: str, at: int) -> bool:
        left, right = (text[max(a, 0) : a + self._reach].encode() for a in (at - self._reach, at))
        starts = (left[-size:] for size in range(1, min(self._reach, len(left)) + 1))
        return any(right.startswith(tuple(self._rests.get(start, ()))) for start in starts)

    @cached_property
    def _rests(self) -> dict[bytes, list[bytes]]:
        rests = defaultdict(list)
        for token in self._tokens:
            for at in range(1, len(token)):
                rests[token[:at]].append(token[at:])
        return rests
