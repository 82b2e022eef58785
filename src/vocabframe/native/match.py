"""Cuts words into the pieces of a WordPiece or a Unigram, as `tokenizers` does.

A text is a row of code points, in which spaces part the words. To a Unigram without a mark, a
whole row is one word.
"""

import os
import re
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vocabframe.native import kernel
from vocabframe.native.encode import Ids, Rows, flat
from vocabframe.text.hashing import buffers

_NO_MARK = 2**32 - 1
_UNKNOWN_PENALTY = 10.0  # below the lowest score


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
        self._unk, self._mark, self._prefix, self._longest_word = unk, mark, prefix, longest_word
        self._scores: NDArray[Any] = np.empty(0)
        if scores is not None:  # and then those of an unknown character and of no piece
            self._scores = np.append(scores, [scores.min() - _UNKNOWN_PENALTY, -np.inf])
        self._module = kernel("match")
        if self._module is None:
            self._ids = dict(zip(pieces.to_pylist(), ids.tolist(), strict=True))
            self._longest_piece = max(map(len, self._ids))
        else:
            self._trie = self._module.start(*as_points(pieces), ids, int.from_bytes(os.urandom(8)))

    def cut(self, texts: Rows) -> Rows:
        points, offsets = texts
        if self._module is None:
            text = points.tobytes().decode("utf-32-le")
            return flat([self._cut(text[start:end]) for start, end in pairwise(offsets)])
        ids, ends = np.empty(2 * len(points), np.uint32), np.empty_like(offsets)
        model = (
            self._trie,
            self._unk,
            ord(self._mark) if self._mark else _NO_MARK,
            self._longest_word,
        )
        self._module.cut(*model, self._scores, code_points(self._prefix), *texts, ids, ends)
        return ids[: ends[-1]].copy(), ends

    def _cut(self, text: str) -> list[int]:
        if not len(self._scores):
            return [id for word in text.split(" ") for id in self._longest_first(word)]
        if not self._mark:
            return self._likeliest(text)
        mark = re.escape(self._mark)
        words = re.findall(f"(?=[^ ]){mark}?([^ {mark}]*)", text)
        return [id for word in words for id in self._likeliest(self._mark + word)]

    def _longest_first(self, word: str) -> list[int]:
        if len(word) > self._longest_word:
            return [self._unk]
        found: list[int] = []
        while word:
            prefix = self._prefix if found else ""
            fits = [end for end in range(1, len(word) + 1) if prefix + word[:end] in self._ids]
            if not fits:
                return [self._unk]
            found.append(self._ids[prefix + word[: fits[-1]]])
            word = word[fits[-1] :]
        return found

    def _likeliest(self, word: str) -> list[int]:
        best: list[tuple[float, list[int]]] = [(0.0, [])]  # for each beginning of the word
        for end in range(1, len(word) + 1):
            ways = [
                (best[start][0] + self._scores[id], [*best[start][1], id])
                for start in range(max(end - self._longest_piece, 0), end)
                if (id := self._ids.get(word[start:end])) is not None
            ]
            if word[end - 1] not in self._ids:
                ways.append((best[-1][0] + self._scores[-2], [*best[-1][1], self._unk]))
            best.append(max(ways, key=lambda way: way[0]))  # the first of equals
        runs = groupby(best[-1][1])
        return [each for id, run in runs for each in ([id] if id == self._unk else run)]
