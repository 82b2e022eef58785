"""Number the substrings that could become segments.

The candidates that start at one place are prefixes of each other. So a place holds only its
longest, and each candidate names the next shorter one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import polars as pl
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.int32]
Indices = NDArray[np.intp]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

NOTHING = 0  # the number shared by all substrings that are too rare to be candidates
# In characters. A few long steps cover a rule or an indent, and a whole text may have any length.
LENGTHS = (*range(1, 17), 24, 32, 48, 64, 96, 128)
_UTF32 = "utf-32-le"
_LONGEST_UNIQUE = 4  # what occurs only once just fills spare room, and then the shorter the better
_MOST = 1 << 19  # candidates of one length, which bounds memory
_SLICE = 1 << 18  # places that are matched at a time


@dataclass(frozen=True)
class Candidates:
    """Substrings of the joined texts, by number. Each text is followed by an empty place."""

    letters: Ints  # code points
    longest: Ints  # by place: the longest candidate that starts there
    shorter: Ints  # each candidate's longest prefix among the others
    offsets: Ints  # where each candidate occurs in `letters`
    lengths: NDArray[np.int16]  # in characters
    widths: NDArray[np.int8]  # in bytes, for a single character; 0 for any other candidate

    def __len__(self) -> int:
        return len(self.offsets)

    def texts(self, numbers: Indices) -> list[str]:
        places = zip(self.offsets[numbers].tolist(), self.lengths[numbers].tolist(), strict=True)
        return [self.letters[at : at + size].tobytes().decode(_UTF32) for at, size in places]

    def within(self, numbers: Ints, room: Indices) -> Ints:
        """The longest candidate that each starts with, of at most `room` characters."""
        found, over = numbers.copy(), np.arange(len(numbers))
        while len(over := over[self.lengths[found[over]] > room[over]]):
            found[over] = self.shorter[found[over]]
        return found

    def families(self, numbers: Indices) -> Indices:
        """Group candidates by their middle character, and by which of their ends match it."""
        offsets, lengths = self.offsets[numbers], self.lengths[numbers]
        first, middle, last = (self.letters[offsets + at] for at in (0, lengths // 2, lengths - 1))
        keys = middle << 2 | (first == middle) << 1 | (last == middle)
        return np.unique(keys, return_inverse=True)[1]


def number_substrings(
    texts: pl.Series, weights: Floats, least: float, floor: tuple[Floats, int] | None = None
) -> Candidates:
    """Number every character, and each longer substring whose texts weigh at least `least`.

    A `floor` has how often each text occurs, and how often such a substring must.
    Each length is made from the one before, so a rare substring is never extended.
    """
    letters = np.frombuffer((texts + "\0").str.join().item().encode(_UTF32), "<i4")
    sizes = texts.str.len_chars().to_numpy().astype(np.int32)
    lasts = np.cumsum(sizes + 1, dtype=np.int32) - 1
    room = np.repeat(lasts, sizes + 1) - np.arange(len(letters), dtype=np.int32)
    weights = np.repeat(weights, sizes + 1)
    longest = np.full(len(letters), NOTHING, np.int32)
    offsets, shorter = [np.zeros(1, np.int32)], [np.zeros(1, np.int32)]

    def number(places: Ints, keys: pl.Series, least: float) -> Ints:
        """Give a number to each common key, and return the places that have one."""
        # By way of Polars, since Arrow's own conversions import pandas wherever it is installed.
        groups = pl.Series(pc.dictionary_encode(keys.to_arrow()).indices).to_numpy()
        totals = np.bincount(groups, weights[places])
        common = totals >= least
        if least and np.count_nonzero(common) > _MOST:
            common = totals > np.partition(totals, -_MOST)[-_MOST]
        if least and floor:
            common &= np.bincount(groups, np.repeat(floor[0], sizes + 1)[places]) >= floor[1]
        kept = common[groups]
        # Groups are numbered as they first appear, so a new maximum marks a first appearance.
        firsts = places[np.diff(np.maximum.accumulate(groups), prepend=-1) > 0][common]
        numbers = np.cumsum(common, dtype=np.int32) + (sum(map(len, offsets)) - 1)
        offsets.append(firsts)
        shorter.append(longest[firsts])
        longest[places[kept]] = numbers[groups[kept]]
        return np.compress(kept, places)

    alive = np.flatnonzero(room).astype(np.int32)
    number(alive, pl.Series(letters[alive]), 0)
    ends = {}  # by length: the candidates that others are extended by
    for before, length in pairwise(LENGTHS):
        if before in np.diff(LENGTHS):
            ends[before] = np.full_like(longest, NOTHING)
            ends[before][alive] = longest[alive]
        alive = alive[room[alive] >= length]
        alive = alive[ends[length - before][alive + before] != NOTHING]
        keys = longest[alive].astype(np.int64) << 32 | ends[length - before][alive + before]
        alive = number(alive, pl.Series(keys), max(least, 2) if length > _LONGEST_UNIQUE else least)
    lengths = np.repeat(np.array([0, *LENGTHS], np.int16), list(map(len, offsets)))

    others = lengths[longest[lasts - sizes]] < sizes  # the whole texts that have no number yet
    number((lasts - sizes)[others], texts.filter(others), least)
    lengths = np.concatenate([lengths, room[offsets[-1]].astype(np.int16)])

    widths = np.zeros(len(lengths), np.int8)
    widths[lengths == 1] = np.searchsorted([0, 0x80, 0x800, 0x10000], letters[offsets[1]], "right")
    return Candidates(
        letters, longest, np.concatenate(shorter), np.concatenate(offsets), lengths, widths
    )


def number_pieces(texts: pl.Series, pieces: Sequence[str]) -> Candidates:
    """Number the given pieces from 1 on. Every character must be among them, and counts as a byte.

    The pieces are joined on after the texts. All places go down their trie together.
    """
    numbers = {piece: number for number, piece in enumerate(pieces, 1)}
    prefixes = sorted({piece[:n] for piece in pieces for n in range(len(piece) + 1)}, key=len)
    nodes, nearest = {prefix: node for node, prefix in enumerate(prefixes)}, [NOTHING]
    levels = []  # for each length: its first node, and the parent and letter of each of its nodes
    for _, level in groupby(prefixes[1:], len):
        first, keys = len(nearest), []
        for prefix in level:
            keys.append((parent := nodes[prefix[:-1]]) << 32 | ord(prefix[-1]))
            nearest.append(numbers.get(prefix, nearest[parent]))
        levels.append((first, pl.Series(keys).to_arrow()))

    joined = pl.concat([texts, pl.Series(pieces, dtype=pl.String)])
    sizes = joined.str.len_chars().to_numpy().astype(np.int32)
    lasts = np.cumsum(sizes + 1, dtype=np.int32) - 1
    letters = np.frombuffer((joined + "\0").str.join().item().encode(_UTF32), "<i4").copy()
    letters[lasts] = -1  # since a text may hold a NUL
    longest, piece_at = np.zeros(len(letters), np.int32), np.array(nearest, np.int32)
    for start in range(0, len(letters), _SLICE):
        places = np.arange(start, min(start + _SLICE, len(letters)))
        at = np.zeros_like(places)
        for depth, (first, known) in enumerate(levels):
            asked = pl.Series(at << 32 | letters.take(places + depth)).to_arrow()
            found = pl.Series(pc.index_in(asked, known)).fill_null(-1).to_numpy()
            going = np.flatnonzero(found >= 0)
            places, at = places.take(going), found.take(going).astype(np.int64) + first
            longest[places] = piece_at.take(at)
            if not len(places):
                break

    shorter = np.array([NOTHING, *(nearest[nodes[piece[:-1]]] for piece in pieces)], np.int32)
    offsets, lengths = (np.pad(each[len(texts) :], (1, 0)) for each in (lasts - sizes, sizes))
    widths = (lengths == 1).astype(np.int8)
    return Candidates(letters, longest, shorter, offsets, lengths.astype(np.int16), widths)
