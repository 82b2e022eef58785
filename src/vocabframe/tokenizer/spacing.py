"""Finds words for pipelines like BERT's and XLM-R's, which treat each character by itself.

So `tokenizers` is asked once what a character becomes: `É` may become `e`, a tab a space, and `,` a
word of its own.
"""

import threading
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from tokenizers.pre_tokenizers import BertPreTokenizer, WhitespaceSplit

from vocabframe.native.encode import Rows, gather
from vocabframe.native.find import POINTS
from vocabframe.native.match import as_points, code_points
from vocabframe.tokenizer.pipeline import UNSETTLED, tidies_blanks
from vocabframe.tokenizer.spec import TokenizerSpec

# SentencePiece's normalizer looks at a whole grapheme, and stripping accents sorts the marks.
_JOINING = r"\p{M}\p{gcb=Extend}\p{gcb=ZWJ}\p{gcb=SpacingMark}\p{gcb=Prepend}"
_WIDE_LETTER = "丂"  # with a mark it takes six bytes, from which on SentencePiece parts a grapheme


class Spacing:
    """Rewrites texts as their words with spaces between them. Safe to share among threads."""

    def __init__(self, spec: TokenizerSpec, mark: str, joins: bool) -> None:
        self.mark, self._normalize = mark, spec.normalize  # Metaspace's, which begins each word
        # A text in which this is found is not for the table, since neighbours may matter.
        self.unsure = rf"{UNSETTLED}|[{_JOINING}]|\r\n" if joins else UNSETTLED
        self._splitter = WhitespaceSplit() if mark else BertPreTokenizer()
        self._side = _WIDE_LETTER if mark else "a"
        self._row_of = np.zeros(POINTS, np.uint32)  # 0 until the character is met
        self._rows: Rows = np.empty(0, np.uint32), np.zeros(2, np.int64)
        self._lock = threading.Lock()

    @classmethod
    def of(cls, spec: TokenizerSpec) -> Self | None:
        normalizers = spec.pipeline.normalizers
        normalizers[1:] = [step for step in normalizers[1:] if not tidies_blanks(step)]
        kinds = [step.get("type") for step in normalizers + spec.pipeline.pre_tokenizers]
        if kinds == ["BertNormalizer", "BertPreTokenizer"]:
            strips = normalizers[0].get("strip_accents")
            return cls(spec, "", normalizers[0]["lowercase"] if strips is None else strips)
        if kinds != ["Precompiled", "WhitespaceSplit", "Metaspace"][-max(len(kinds), 2) :]:
            return None
        # The library has read the older ways to say this.
        last = spec.pipeline.library.pre_tokenizer[1]
        fits = last.prepend_scheme == "always" and last.split and not last.replacement.isspace()
        is_plain = fits and spec.normalize(_WIDE_LETTER) == _WIDE_LETTER
        return cls(spec, last.replacement, bool(normalizers)) if is_plain else None

    def points(self, texts: pa.Array) -> Rows:
        points, firsts = as_points(texts)
        if not (rows := self._row_of[points]).all():
            self._learn(points[rows == 0])
            rows = self._row_of[points]
        return gather(self._rows, rows, firsts)

    def words(self, texts: pl.Series) -> pl.Series:
        """A list for each text, of the words as the model gets them."""
        points, offsets = self.points(texts.rechunk().to_arrow())
        lines = np.insert(points, offsets[1:-1], ord("\n")).tobytes().decode("utf-32-le")
        rows: pl.Series = pl.Series([lines]).str.split("\n")[0].alias(texts.name)
        if not self.mark:
            return rows.str.extract_all("[^ ]+")
        mark = rf"\x{{{ord(self.mark):x}}}"
        marked = rows.str.replace_all(f"(?:^| )([^ {mark}])", self.mark.replace("$", "$$") + "$1")
        return marked.str.extract_all(f"{mark}[^ {mark}]*")

    def _learn(self, points: NDArray[np.uint32]) -> None:
        with self._lock:
            new = np.unique(points[self._row_of[points] == 0])
            between = (self._side + chr(point) + self._side for point in new.tolist())
            split = map(self._splitter.pre_tokenize_str, map(self._normalize, between))
            texts = [" ".join(word for word, _ in words)[1:-1] for words in split]
            known, offsets = self._rows
            ends = offsets[-1] + np.cumsum([*map(len, texts)], dtype=np.int64)
            self._rows = np.append(known, code_points("".join(texts))), np.append(offsets, ends)
            self._row_of[new] = np.arange(len(new)) + len(offsets) - 1
