"""Encodes with a byte-level BPE: the pre-tokens are found here, and a kernel merges their bytes."""

import unicodedata
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vocabframe.corpus.batches import as_texts
from vocabframe.native.count import Mask, as_chunks
from vocabframe.native.encode import MOST, NONE, Ids, Merges, Rows
from vocabframe.native.find import Finder, members
from vocabframe.native.match import as_points, code_points
from vocabframe.scan import INERT
from vocabframe.tokenizer.entries import Model
from vocabframe.tokenizer.patterns import Patterns
from vocabframe.tokenizer.pipeline import UNSETTLED
from vocabframe.tokenizer.pretokens import pretokens
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER
from vocabframe.tokenizer.splits import Split
from vocabframe.tokenizer.superwords import TwoStages

NOT_NFC = rf"[^{INERT}\r]"  # text without these is in NFC already
_BYTES = np.zeros(0x200, np.uint8)
_BYTES[code_points("".join(BYTE_OF_CHARACTER))] = list(BYTE_OF_CHARACTER.values())


class ByteBpe:
    """A known rule for pre-tokens and then a byte-level BPE, with at most NFC before them."""

    unsure_strings = ()

    def __init__(
        self, spec: TokenizerSpec, rule: Split | Patterns, of_byte: dict[int, int]
    ) -> None:
        model, self._rule = spec.model, rule
        self._normalizes = spec.pipeline.normalizers and Finder((), members(NOT_NFC))
        ids = np.array([of_byte.get(byte, 0) for byte in range(256)], np.uint32)
        self._merges = (TwoStages if spec.has_superwords else Merges)(ids, model.merge_ids)
        self._whole = self._unreached(model) if model.ignore_merges else None
        # SmolLM's alphabet lacks a few controls, and the bytes that begin the last planes.
        lacking = "".join(rf"\x{byte:02x}" for byte in range(128) if byte not in of_byte)
        lacking += "" if of_byte.keys() >= {*range(0xF1, 0xF5)} else r"\x{40000}-\x{10ffff}"
        self.unsure = members(f"{UNSETTLED}|[{lacking}]" if lacking else UNSETTLED, True)
        self.takes_words = not lacking

    @classmethod
    def of(cls, spec: TokenizerSpec) -> Self | None:
        model = spec.model
        rule = spec.pipeline.byte_split or spec.phrase_split or spec.pipeline.known_patterns
        of_byte = {
            BYTE_OF_CHARACTER[text]: id for text, id in model.find(BYTE_OF_CHARACTER).items()
        }
        is_plain = (
            of_byte.keys() >= {*range(0x80, 0xF1)} - {0xC0, 0xC1}
            and not model.prefix + model.suffix
        )
        return (
            cls(spec, rule, of_byte) if rule and is_plain and len(model.merge_rows) < MOST else None
        )

    def encode(self, texts: pa.Array) -> Rows:
        if self._normalizes:
            texts = _composed(texts, self._normalizes.find(texts))
        rule = self._rule
        words, firsts = pretokens(texts, rule) if isinstance(rule, Split) else rule.pretokens(texts)
        ids, offsets = self._merged(words)
        return ids, offsets[firsts]

    def encode_words(self, words: Rows) -> Rows:
        """The code points of pre-tokens, as tokenizers spells them."""
        return self._merged(_unspelled(*words))

    def _merged(self, words: pa.Array) -> Rows:
        if self._whole is None or isinstance(self._merges, TwoStages):
            return self._merges.apply(words)
        tokens, ids = self._whole
        places = pc.index_in(words.view(pa.large_binary()), value_set=tokens)
        rows = np.nan_to_num(pl.Series(places).to_numpy(), nan=-1).astype(np.intp)
        return self._merges.apply(words, ids[rows])

    def _unreached(self, model: Model) -> tuple[pa.Array, Ids]:
        """The few entries that merging their own bytes does not give, and their IDs before NONE."""
        alphabet = "".join(map(pl.escape_regex, BYTE_OF_CHARACTER))
        fits = model.texts.str.contains(f"^[{alphabet}]+$")
        tokens, ids = (
            _unspelled(*as_points(model.texts.filter(fits).to_arrow())),
            model.ids[fits.to_numpy()],
        )
        merged, offsets = self._merges.apply(tokens)
        differs = (np.diff(offsets) > 1) | (merged[offsets[:-1]] != ids)
        unreached = tokens.view(pa.large_binary()).filter(pl.Series(differs).to_arrow())
        return unreached, np.append(ids[differs], np.uint32(NONE))


def _composed(texts: pa.Array, may_change: Mask) -> pa.Array:
    if not may_change.any():
        return texts
    mask = pl.Series(may_change).to_arrow()
    composed = [
        unicodedata.normalize("NFC", text).encode() for text in texts.filter(mask).to_pylist()
    ]
    return pc.replace_with_mask(texts, mask, as_texts(composed))


def _unspelled(points: Ids, offsets: NDArray[np.int64]) -> pa.Array:
    return as_chunks(_BYTES[points], offsets)
