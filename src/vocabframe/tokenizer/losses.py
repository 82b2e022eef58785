"""The characters that a tokenizer loses: those that become unk, and those that no token takes.

A BPE without an unk passes over what it cannot spell, and its offsets do not show the gap. So a
copy that has an entry for such text is asked instead.
"""

from collections.abc import Container, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from vocabframe.native.encode import flat
from vocabframe.text.hashing import buffers
from vocabframe.tokenizer import building
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, FALLBACK_BYTES, UTF8_BYTES

_GAP = "\U0010ffff\ufdd1"  # noncharacters, which no vocabulary holds
_REMOVING = ("Removed", "CharDelimiterSplit")


class Losses:
    """Places are those of characters in the text as it was given."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self._spec, model = spec, spec.model
        forms = {(prefix, suffix) for prefix in ("", spec.prefix) for suffix in ("", spec.suffix)}
        byte_of = {a + text + b: byte for text, byte in BYTE_OF_CHARACTER.items() for a, b in forms}
        if model.byte_fallback:
            byte_of = {text: byte for byte, text in enumerate(FALLBACK_BYTES)}
        lacking = UTF8_BYTES & {byte_of[text] for text in byte_of.keys() - model.find(byte_of)}
        self._is_lacking = np.isin(np.arange(256), list(lacking))
        # The entries that the copy gets: none, if the model itself shows all that it lacks.
        self.gaps: list[str] = []
        if model.type == "BPE" and model.byte_fallback:
            self.gaps = [FALLBACK_BYTES[byte] for byte in sorted(lacking)]
        elif model.type == "BPE" and model.unk_token is None and (lacking or not spec.byte_level):
            self.gaps = [_GAP]

    def unspelled(self, texts: pa.Array) -> dict[int, set[int]]:
        """By text, the places that a BPE drops, or gives to unk for want of a fallback byte."""
        if not self.gaps or not len(rows := self.suspects(texts)):
            return {}
        copy, gaps = self._with_gaps
        ids, offsets = flat(copy.encode_all(texts.take(rows).to_pylist()))
        rows = rows[_rows_with(np.isin(ids, list(gaps)), offsets)]
        found = _places(copy.tokenizer, texts.take(rows), gaps)
        return dict(zip(rows.tolist(), found, strict=True))

    def removed(self, texts: pa.Array) -> dict[int, set[int]]:
        """By text, the places that pass the normalizer and that the pre-tokenizer leaves out."""
        steps = self._spec.pipeline.pre_tokenizers
        if not any(kind in step.values() for step in steps for kind in _REMOVING):
            return {}
        passed, taken = (_places(each, texts) for each in self._splitters)
        return {row: gone for row, gone in enumerate(map(set.difference, passed, taken)) if gone}

    def suspects(self, texts: pa.Array) -> np.ndarray:
        """Many byte alphabets lack only a few control codes, and must not pay for each text."""
        spec, (data, offsets) = self._spec, buffers(texts)
        if spec.pipeline.normalizers or self.gaps != [_GAP] or not spec.byte_level:
            return np.arange(len(texts))
        return _rows_with(self._is_lacking[data], offsets)

    @cached_property
    def _with_gaps(self) -> tuple[TokenizerSpec, frozenset[int]]:
        spec, model = self._spec, self._spec.model
        # Added tokens are numbered from the model's size on, so the new IDs lie well beyond them.
        first = max(spec.id_to_token, default=0) + len(spec.added_ids) + 512
        new = {text: id for id, text in enumerate(self.gaps, first)}
        copy = building.bpe(
            {**model.vocab, **new},
            model.merges,
            unk_token=_GAP if _GAP in new else model.unk_token,
            continuing_subword_prefix=model.prefix or None,
            end_of_word_suffix=model.suffix or None,
            byte_fallback=model.byte_fallback,
            ignore_merges=model.ignore_merges,
        )
        return self._spec.with_model(copy), frozenset(new.values())

    @cached_property
    def _splitters(self) -> tuple[Tokenizer, Tokenizer]:
        """Each piece is a token: each non-blank character in one, each pre-token in the other."""
        each = Tokenizer(models.WordLevel({_GAP: 0}, _GAP))
        each.normalizer = self._spec.pipeline.library.normalizer
        each.pre_tokenizer = pre_tokenizers.Split(Regex(r"\S"), "removed", invert=True)
        return each, self._spec.with_model(building.wordlevel({_GAP: 0}, _GAP)).tokenizer


def _places(tokenizer: Tokenizer, texts: pa.Array, only: Container[int] = ()) -> Iterator[set[int]]:
    """Those that each text's tokens take, or `only` those of these IDs."""
    for found in tokenizer.encode_batch(texts.to_pylist(), add_special_tokens=False):
        spans = zip(found.ids, found.offsets, strict=True)
        yield {place for id, span in spans if id in only or not only for place in range(*span)}


def _rows_with(found: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.unique(np.searchsorted(offsets, np.flatnonzero(found), "right") - 1)
