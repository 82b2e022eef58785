"""Encodes for pipelines like BERT's and XLM-R's, which treat each character by itself.

`tokenizers` is asked once what a character becomes: `É` may become `e`, a tab a space, and `,`
a word of its own. Texts are rewritten by that table, and a kernel cuts their words into pieces.
"""

import json
import sys
import threading
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from tokenizers.pre_tokenizers import BertPreTokenizer, WhitespaceSplit

from vocabframe.native.encode import Rows, gather
from vocabframe.native.match import Matcher, code_points
from vocabframe.subword.pipeline import UNSETTLED, steps, tidies_blanks
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.text.hashing import buffers

# SentencePiece's normalizer looks at a whole grapheme, and stripping accents sorts the marks.
_JOINING = r"\p{M}\p{gcb=Extend}\p{gcb=ZWJ}\p{gcb=SpacingMark}\p{gcb=Prepend}"


class WordMatching:
    """Safe to share among threads."""

    def __init__(self, spec: TokenizerSpec, matcher: Matcher, joins: bool) -> None:
        self._normalize, self._matcher = spec.normalize, matcher
        self._splitter = BertPreTokenizer() if spec.model_type == "WordPiece" else WhitespaceSplit()
        self._unsure = rf"{UNSETTLED}|[{_JOINING}]|\r\n" if joins else UNSETTLED
        self._row_of = np.zeros(sys.maxunicode + 1, np.uint32)  # 0 until the character is met
        self._rows: Rows = np.empty(0, np.uint32), np.zeros(2, np.int64)
        self._lock = threading.Lock()

    @classmethod
    def of(cls, spec: TokenizerSpec) -> Self | None:
        model, unk = spec.document["model"], spec.unk_id
        normalizers = steps(spec.document.get("normalizer"))
        normalizers[1:] = [step for step in normalizers[1:] if not tidies_blanks(step)]
        splitters = steps(spec.document.get("pre_tokenizer"))
        kinds = [step.get("type") for step in normalizers + splitters]
        if unk is None or spec.normalize("a") != "a":
            return None
        if spec.model_type == "WordPiece" and kinds == ["BertNormalizer", "BertPreTokenizer"]:
            longest = model["max_input_chars_per_word"]
            matcher = Matcher(model["vocab"], unk, prefix=spec.prefix, longest_word=longest)
            strips = normalizers[0].get("strip_accents")
            return cls(spec, matcher, normalizers[0]["lowercase"] if strips is None else strips)
        if spec.model_type != "Unigram" or model.get("byte_fallback"):
            return None
        if kinds != ["Precompiled", "WhitespaceSplit", "Metaspace"][-max(len(kinds), 2) :]:
            return None
        marking = json.loads(spec.tokenizer.pre_tokenizer.__getstate__())["pretokenizers"][-1]
        if marking.get("prepend_scheme") != "always" or not marking["split"]:
            return None
        # As `tokenizers` has read the scores, which may be a bit away from Python's reading.
        pieces = json.loads(spec.tokenizer.model.__getstate__())["vocab"]
        ids, scores = {piece: id for id, (piece, _) in enumerate(pieces)}, [s for _, s in pieces]
        matcher = Matcher(ids, unk, scores=scores, mark=marking["replacement"])
        return cls(spec, matcher, bool(normalizers)) if min(scores) <= 0 else None

    def doubts(self, texts: pa.Array) -> NDArray[np.bool_]:
        """The texts in which a character's neighbours may matter."""
        return pl.Series(texts).str.contains(self._unsure).to_numpy()

    def encode(self, texts: pa.Array) -> Rows:
        points = code_points(str(buffers(texts)[0].data, "utf-8"))
        if not (rows := self._row_of[points]).all():
            self._learn(points[rows == 0])
            rows = self._row_of[points]
        firsts = np.append(0, pl.Series(texts).str.len_chars().to_numpy().cumsum(dtype=np.int64))
        return self._matcher.cut(gather(self._rows, rows, firsts))

    def _learn(self, points: NDArray[np.uint32]) -> None:
        with self._lock:
            new = np.unique(points[self._row_of[points] == 0])
            between = (self._normalize(f"a{chr(point)}a") for point in new.tolist())
            split = map(self._splitter.pre_tokenize_str, between)
            texts = [" ".join(word for word, _ in words)[1:-1] for words in split]
            known, offsets = self._rows
            ends = offsets[-1] + np.cumsum([*map(len, texts)], dtype=np.int64)
            self._rows = np.append(known, code_points("".join(texts))), np.append(offsets, ends)
            self._row_of[new] = np.arange(len(new)) + len(offsets) - 1
