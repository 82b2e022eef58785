"""Number the substrings that could become segments."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow.compute as pc

from vocabframe.methods.harris.lattice import LONGEST_SEGMENT, Floats, Indices, Ints, Spans

NOTHING = 0  # the number shared by all substrings that are too rare to be candidates


@dataclass(frozen=True)
class Candidates:
    """Substrings of the joined pre-tokens, by number."""

    joined: str
    offsets: Indices  # where each candidate occurs in `joined`
    lengths: Indices  # in characters
    widths: Ints  # in bytes, for a single character; 0 for any other candidate

    def __len__(self) -> int:
        return len(self.offsets)

    def texts(self, numbers: Indices) -> list[str]:
        places = zip(self.offsets[numbers].tolist(), self.lengths[numbers].tolist(), strict=True)
        return [self.joined[offset : offset + length] for offset, length in places]


def number_substrings(texts: pl.Series, counts: Floats, least: float) -> tuple[Candidates, Ints]:
    """Number every character, and each longer substring that occurs at least `least` times.

    Also gives a table, length - 1 by offset, of the number of each substring. Each length is
    made from the one before, so a rare substring is never extended.
    """
    joined = "".join(texts.to_list())
    letters = np.frombuffer(joined.encode("utf-32-le"), np.uint32).astype(np.int64)
    sizes = texts.str.len_chars().to_numpy().astype(np.intp)
    ends, weights = np.repeat(np.cumsum(sizes), sizes), np.repeat(counts, sizes)

    table = np.full((LONGEST_SEGMENT, len(letters)), NOTHING, np.int32)
    offsets, lengths = [np.zeros(1, np.intp)], [np.zeros(1, np.intp)]
    alive, keys, total = np.arange(len(letters)), letters, 1
    for length in range(1, LONGEST_SEGMENT + 1):
        # By way of Polars, since Arrow's own conversions import pandas wherever it is installed.
        groups = pl.Series(pc.dictionary_encode(pl.Series(keys).to_arrow()).indices).to_numpy()
        common = np.bincount(groups, weights[alive]) >= (least if length > 1 else 0)
        # Groups are numbered as they first appear, so a new maximum marks a first appearance.
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))
        offsets.append(alive[firsts[common]])
        lengths.append(np.full(len(offsets[-1]), length))
        numbers = np.where(common, np.cumsum(common) + (total - 1), NOTHING)[groups]
        total += len(offsets[-1])
        table[length - 1, alive] = numbers

        going = (numbers != NOTHING) & (alive + length < ends[alive])
        alive = alive[going]
        if not len(alive):
            break
        keys = numbers[going] << 21 | letters[alive + length]  # a code point has 21 bits

    offset, size = np.concatenate(offsets), np.concatenate(lengths)
    widths = np.searchsorted([0, 0x80, 0x800, 0x10000], letters[offset], side="right")
    return Candidates(joined, offset, size, np.where(size == 1, widths, 0).astype(np.int32)), table


def lay_out(table: Ints, shape: Spans, offset: int, width: int) -> Ints:
    """The candidates, span by pre-token, of `width` pre-tokens of one length from `offset` on."""
    window = table[:, offset : offset + width * shape.length].reshape(-1, width, shape.length)
    return np.ascontiguousarray(window[shape.end - shape.start - 1, :, shape.start])
