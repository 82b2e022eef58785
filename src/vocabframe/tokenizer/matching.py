"""Encodes with a WordPiece or a Unigram: the words are found here, and a kernel cuts them.

Pipelines like BERT's and XLM-R's treat each character by itself. So `tokenizers` is asked once what
a character becomes: `É` may become `e`, a tab a space, and `,` a word of its own.
"""

import threading
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from tokenizers.pre_tokenizers import BertPreTokenizer, WhitespaceSplit

from vocabframe.native.encode import MOST, Rows, gather
from vocabframe.native.find import AFTER_NARROW, POINTS, members
from vocabframe.native.match import Matcher, as_points, code_points
from vocabframe.tokenizer import steps
from vocabframe.tokenizer.kernel import Kernel
from vocabframe.tokenizer.patterns import OWN_WORDS
from vocabframe.tokenizer.pipeline import UNSETTLED, WORDS, Pipeline, sequence, tidies_blanks
from vocabframe.tokenizer.pretokens import pretokens
from vocabframe.tokenizer.spec import TokenizerSpec

# SentencePiece's normalizer looks at a whole grapheme, and stripping accents sorts the marks.
_JOINING = r"\p{M}\p{gcb=Extend}\p{gcb=ZWJ}\p{gcb=SpacingMark}\p{gcb=Prepend}"
_WIDE_LETTER = "丂"  # with a mark it takes six bytes, from which on SentencePiece parts a grapheme
_LOWEST = -1e100  # a sum of lower scores might overflow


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


def word_kernel(spec: TokenizerSpec) -> Kernel | None:
    """For BERT's pipeline and XLM-R's."""
    spacing = None if spec.model.byte_fallback else Spacing.of(spec)
    if not spacing or bool(spacing.mark) != (spec.model.type == "Unigram"):
        return None
    if not (matcher := matcher_of(spec, spacing.mark)):
        return None
    unsure = members(spacing.unsure, True).astype(np.uint8)
    if spacing.mark:  # so that Hindi and Thai, whose graphemes are that long, stay with us
        unsure[members(r"[\x{800}-\x{ffff}&&\p{Age=9.0}&&\P{gcb=Prepend}]")] *= AFTER_NARROW
    return Kernel(lambda texts: matcher.cut(spacing.points(texts)), matcher.cut, unsure, ["\r\n"])


def split_kernel(spec: TokenizerSpec) -> Kernel | None:
    """For `unigram` and `harris`: one of our rules, perhaps a mark for spaces, then a Unigram."""
    first, *rest = spec.pipeline.pre_tokenizers or [{}]
    space = rest[0].get("replacement", " ") if rest else " "
    is_plain = spec.model.type == "Unigram" and not spec.pipeline.normalizers
    if not is_plain or rest not in ([], [steps.metaspace(space)]) or "pattern" not in first:
        return None
    split = Pipeline(None, sequence("pretokenizers", [first, steps.byte_level()])).byte_split
    letters = set(spec.model.texts.filter(spec.model.texts.str.len_chars() == 1)) - spec.hidden
    is_known = (split or first == steps.split(WORDS)) and space in letters
    if not is_known or not (matcher := matcher_of(spec)):
        return None

    def encode(texts: pa.Array) -> Rows:
        words, firsts = pretokens(texts, split) if split else OWN_WORDS.pretokens(texts)
        points, ends = as_points(words)
        ids, offsets = matcher.cut((np.where(points == ord(" "), ord(space), points), ends))
        return ids, offsets[firsts]

    # Any other character may fall back to bytes, and so may the unknown token's spelling.
    unsure = np.ones(POINTS, np.bool_)
    unsure[code_points(" " + "".join(letters))] = False
    return Kernel(encode, None, unsure | members(UNSETTLED, True), [str(spec.model.unk_token)])


def matcher_of(spec: TokenizerSpec, mark: str = "") -> Matcher | None:
    """The model alone. It gives the unknown token where byte fallback would give bytes."""
    model, unk = spec.model, spec.unk_id
    if unk is None or model.type not in ("WordPiece", "Unigram") or spec.size >= MOST:
        return None
    is_shown = ~model.texts.is_in(list(spec.hidden))
    pieces = model.texts.filter(is_shown).to_arrow(), model.ids[is_shown.to_numpy()]
    if model.type == "WordPiece":
        return Matcher(*pieces, unk, prefix=model.prefix, longest_word=model.max_word_length or 0)
    # With scores above zero, unknown characters in a row might spell a piece.
    is_usual = _LOWEST < model.library_scores.min() <= 0
    return Matcher(*pieces, unk, scores=model.library_scores, mark=mark) if is_usual else None
