"""The characters that a tokenizer loses: those that become unk, and those that no token takes.

A BPE without an unk passes over what it cannot spell, and its offsets do not show the gap. So a
copy that has an entry for such text is asked instead.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from tokenizers import Encoding, Regex, Tokenizer, models, pre_tokenizers

from vocabframe.native.encode import flat
from vocabframe.text.hashing import buffers
from vocabframe.tokenizer import building
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, FALLBACK_BYTES, UTF8_BYTES
from vocabframe.tokenizer.steps import Step

_GAP = "\U0010ffff\ufdd1"  # noncharacters, which no vocabulary holds


class Losses:
    """Places are those of characters in the text as it was given."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self._spec = spec

    def unspelled(self, texts: pa.Array) -> dict[int, set[int]]:
        """By text, the places that a BPE drops, or gives to unk for want of a fallback byte."""
        if not self._absent or not len(rows := self.suspects(texts)):
            return {}
        copy, gaps = self._with_gaps
        ids, offsets = flat(copy.encode_all(texts.take(rows).to_pylist()))
        rows = rows[_rows_with(np.isin(ids, list(gaps)), offsets)]
        found = _encoded(copy.tokenizer, texts.take(rows).to_pylist())
        return {
            row: _places(span for id, span in zip(one.ids, one.offsets, strict=True) if id in gaps)
            for row, one in zip(rows.tolist(), found, strict=True)
        }

    def removed(self, texts: pa.Array) -> dict[int, set[int]]:
        """By text, the places that pass the normalizer and that the pre-tokenizer leaves out."""
        if not any(map(_removes, self._spec.pipeline.pre_tokenizers)):
            return {}
        passed, taken = (_encoded(each, texts.to_pylist()) for each in self._splitters)
        pairs = enumerate(zip(passed, taken, strict=True))
        return {n: gone for n, (a, b) in pairs if (gone := _places(a.offsets) - _places(b.offsets))}

    @property
    def may_lack(self) -> bool:
        """Whether `unspelled` can find anything. It then finds all that the model loses."""
        return bool(self._absent)

    @cached_property
    def _absent(self) -> list[str]:
        """The entries that the copy gets: none, if the model itself shows all that it lacks."""
        spec, model = self._spec, self._spec.model
        if model.type != "BPE":
            return []
        if model.byte_fallback:
            return [FALLBACK_BYTES[byte] for byte in sorted(self._lacking_bytes)]
        is_whole = spec.byte_level and not self._lacking_bytes
        return [] if model.unk_token is not None or is_whole else [_GAP]

    @cached_property
    def _lacking_bytes(self) -> frozenset[int]:
        spec, model = self._spec, self._spec.model
        forms = {(prefix, suffix) for prefix in ("", spec.prefix) for suffix in ("", spec.suffix)}
        bytes_of = {
            a + text + b: byte for text, byte in BYTE_OF_CHARACTER.items() for a, b in forms
        }
        if model.byte_fallback:
            bytes_of = {text: byte for byte, text in enumerate(FALLBACK_BYTES)}
        return UTF8_BYTES & {bytes_of[text] for text in bytes_of.keys() - model.find(bytes_of)}

    def suspects(self, texts: pa.Array) -> np.ndarray[Any, Any]:
        """Many byte alphabets lack only a few control codes, and must not pay for each text."""
        spec, (data, offsets) = self._spec, buffers(texts)
        if spec.pipeline.normalizers or self._absent != [_GAP] or not spec.byte_level:
            return np.arange(len(texts))
        return _rows_with(np.isin(np.arange(256), list(self._lacking_bytes))[data], offsets)

    @cached_property
    def _with_gaps(self) -> tuple[TokenizerSpec, frozenset[int]]:
        spec, model = self._spec, self._spec.model
        # Added tokens are numbered from the model's size on, so the new IDs lie well beyond them.
        first = max(spec.id_to_token, default=0) + len(spec.added_ids) + 512
        new = {text: id for id, text in enumerate(self._absent, first)}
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


def _places(spans: Iterable[tuple[int, int]]) -> set[int]:
    return {place for start, end in spans for place in range(start, end)}


def _removes(step: Step) -> bool:
    return "Removed" in step.values() or "CharDelimiterSplit" in step.values()


def _encoded(tokenizer: Tokenizer, texts: list[str]) -> list[Encoding]:
    return list(tokenizer.encode_batch(texts, add_special_tokens=False))


def _rows_with(found: np.ndarray[Any, Any], offsets: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return np.unique(np.searchsorted(offsets, np.flatnonzero(found), "right") - 1)
