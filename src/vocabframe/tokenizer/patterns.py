"""Finds pre-tokens for the byte-level pipelines of other models, such as DeepSeek and GPT-4o."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vocabframe.engine import cuts
from vocabframe.native import split
from vocabframe.native.count import as_chunks
from vocabframe.text.hashing import buffers
from vocabframe.tokenizer.splits import Split

_BLANKS = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_WORDS = [rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}{a}{_LOWER}{b}" for a, b in ("*+", "+*")]
_ENDING, _SIGNS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?", r" ?[^\s\p{L}\p{N}]+[\r\n/]*"
GPT2, GPT4 = (Split(split=rule).pattern for rule in ("gpt2", "gpt4"))
O200K = "|".join([*(word + _ENDING for word in _WORDS), r"\p{N}{1,3}", _SIGNS]) + _BLANKS
TEKKEN = "|".join([*_WORDS, r"\p{N}", _SIGNS]) + _BLANKS
DEEPSEEK = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    r"|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*" + _BLANKS
)
HAN_AND_KANA = "[一-龥\u3040-ゟ゠-ヿ]+"

_Rule = tuple[tuple[str, ...], int, int | None]  # the patterns of its kinds, its number, its digits
_PLAIN = (r"\p{L}", r"\s")
_FINE = (r"[\p{Lm}\p{Lo}]", r"\s", r"\p{N}", *split.FINER)
# These only set one class of characters apart, and may come before one of the others.
_CLASSES: dict[str, _Rule] = {
    r"\p{N}": (_PLAIN, split.NUMBERS, 1),
    r"\p{N}{1,3}": (_PLAIN, split.NUMBERS, 3),
    r"\p{N}+": (_PLAIN, split.NUMBERS, None),
    HAN_AND_KANA: (("a", " ", HAN_AND_KANA), split.NUMBERS, None),
}
_RULES: dict[str, _Rule] = {
    GPT2: (_PLAIN, split.GPT2, None),
    GPT4: (_PLAIN, split.GPT4, 3),
    O200K: (_FINE, split.O200K, 3),
    TEKKEN: (_FINE, split.TEKKEN, 1),
    DEEPSEEK: (_FINE, split.DEEPSEEK, None),
}


@dataclass(frozen=True)
class Patterns:
    rules: list[_Rule]  # each cuts the parts that the one before it left
    cut: cuts.Cut  # between pre-tokens
    is_spaced: bool  # a text is given a space at its start

    @classmethod
    def of(cls, patterns: Sequence[str], is_spaced: bool = False) -> Self | None:
        *classes, last = patterns or [""]
        last = last.replace("\r\n", r"\r\n").replace(r"\s*[\r\n]|", r"\s*[\r\n]+|")
        if last not in _RULES or not {*classes} <= _CLASSES.keys():
            return None
        cut = cuts.BETWEEN_GPT2_PRETOKENS if last == GPT2 else cuts.BETWEEN_O200K_PRETOKENS
        rules = [*(_CLASSES[each] for each in classes), _RULES[last]]
        return cls(rules, cuts.BEFORE_SPACES if is_spaced else cut, is_spaced)

    def pretokens(self, texts: pa.Array) -> tuple[pa.Array, split.Offsets]:
        """Those of all the texts in order, and where each text's begin and the last one's end."""
        if self.is_spaced:
            texts = pc.replace_substring_regex(texts, "^([^ ])", r" \1", max_replacements=1)
        (data, places), firsts = buffers(texts), np.arange(len(texts) + 1)
        for kinds, rule, digits in self.rules:
            places, inner = split.find_pretokens(data, places, split.kinds_of(*kinds), rule, digits)
            firsts = inner[firsts]
        return as_chunks(data, places), firsts


# `pipeline.WORDS`, the rule of our Unigrams.
OWN_WORDS = Patterns(
    [((r"[\p{L}\p{M}]", r"[ \t-\r]"), split.WORDS, None)], cuts.BEFORE_SPACES, False
)
