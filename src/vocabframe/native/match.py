"""Cuts words into the pieces of a WordPiece or a Unigram, as `tokenizers` does, which is the twin.

A text is a row of code points, in which spaces part the words. To a Unigram without a mark, a
whole row is one word.
"""

import os
from typing import Any, cast

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vocabframe.native import kernel
from vocabframe.native.encode import Ids, Rows
from vocabframe.text.hashing import buffers

_NO_MARK = 2**32 - 1
_PENALTY = 10.0  # an unknown character scores this much below the lowest piece


def code_points(text: str) -> Ids:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def as_points(texts: pa.Array) -> Rows:
    data = buffers(texts)[0]
    lengths = pl.Series(pc.utf8_length(texts)).to_numpy()
    return code_points(str(data.data, "utf-8")), np.append(0, lengths.cumsum(dtype=np.int64))


class Matcher:
    """With `scores` by ID a Unigram, whose words get any `mark` first; otherwise a WordPiece."""

    def __init__(
        self,
        pieces: pa.Array,
        ids: Ids,
        unk: int,
        *,
        scores: NDArray[np.float64] | None = None,
        mark: str = "",
        prefix: str = "",
        longest_word: int = 0,
    ) -> None:
        # After the pieces' scores come those of an unknown character and of no piece.
        every = np.empty(0)
        if scores is not None:
            every = np.append(scores, [scores.min() - _PENALTY, -np.inf])
        self._module = cast(Any, kernel("match"))
        trie = self._module.start(*as_points(pieces), ids, int.from_bytes(os.urandom(8)))
        options = unk, ord(mark) if mark else _NO_MARK, longest_word
        self._model = trie, *options, every, code_points(prefix)

    def cut(self, texts: Rows) -> Rows:
        points, offsets = texts
        ids, ends = np.empty(2 * len(points), np.uint32), np.empty_like(offsets)
        self._module.cut(*self._model, points, offsets, ids, ends)
        return ids[: ends[-1]].copy(), ends
