"""Finds and counts pre-tokens, by our own rules and those of models such as DeepSeek and GPT-4o."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from vocabframe.corpus import Batch
from vocabframe.engine import Tally, cuts
from vocabframe.engine.store import compact
from vocabframe.native import kernel
from vocabframe.native import split as finders
from vocabframe.native.count import as_chunks
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.text.hashing import buffers
from vocabframe.tokenizer.splits import SPLITS, Phrases, Split

# Letters, digits or signs, with the spaces before them; an apostrophe also joins the letters after
# it. Two neighbours alone decide each cut, so no piece can cross one, and a model gives the same
# tokens with and without this rule.
_SIGN = r"[^ \t-\r\p{L}\p{M}\p{N}]"
WORDS = rf" *(?:{_SIGN}*['’])?[\p{{L}}\p{{M}}]+| *\p{{N}}+| *{_SIGN}+| +|[\t-\r]+"
SINGLE_DIGITS = WORDS.replace(r"\p{N}+|", r"\p{N}|")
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
_LONG = 2**23  # bytes


class _Rule(NamedTuple):
    finder: int
    kinds: tuple[str, ...]  # as `kinds_of` takes them
    cut: cuts.Cut  # between pre-tokens
    digits: int | None = None


_PLAIN, _MARKED = (r"\p{L}", r"\s"), (r"[\p{L}\p{M}]", r"\s")
_ASCII_BLANKS = (r"[\p{L}\p{M}]", r"[ \t-\r]")
_FINE = (r"[\p{Lm}\p{Lo}]", r"\s", r"\p{N}", *finders.FINER)
_OURS = {
    "words": _Rule(finders.GPT2, _ASCII_BLANKS, cuts.BETWEEN_PRETOKENS),
    "gpt2": _Rule(finders.GPT2, _PLAIN, cuts.BETWEEN_GPT2_PRETOKENS),
    "gpt4": _Rule(finders.GPT4, _PLAIN, cuts.BETWEEN_GPT4_PRETOKENS),
    "qwen35": _Rule(finders.GPT4, _MARKED, cuts.BETWEEN_GPT4_PRETOKENS),
    "phrases": _Rule(finders.PHRASES, _PLAIN, cuts.BETWEEN_PHRASES),
}
_OTHERS = {
    WORDS: _Rule(finders.WORDS, _ASCII_BLANKS, cuts.BETWEEN_PRETOKENS),
    SINGLE_DIGITS: _Rule(finders.WORDS, _ASCII_BLANKS, cuts.BETWEEN_PRETOKENS, 1),
    O200K: _Rule(finders.O200K, _FINE, cuts.BETWEEN_O200K_PRETOKENS, 3),
    TEKKEN: _Rule(finders.TEKKEN, _FINE, cuts.BETWEEN_O200K_PRETOKENS, 1),
    DEEPSEEK: _Rule(finders.DEEPSEEK, _FINE, cuts.BETWEEN_O200K_PRETOKENS),
}
# These only set one class of characters apart, and may come before one of the others.
_CLASSES = {
    r"\p{N}": _Rule(finders.NUMBERS, _PLAIN, cuts.NOWHERE, 1),
    r"\p{N}{1,3}": _Rule(finders.NUMBERS, _PLAIN, cuts.NOWHERE, 3),
    r"\p{N}+": _Rule(finders.NUMBERS, _PLAIN, cuts.NOWHERE),
    HAN_AND_KANA: _Rule(finders.NUMBERS, ("a", " ", HAN_AND_KANA), cuts.NOWHERE),
}


@dataclass(frozen=True)
class Patterns:
    rules: list[_Rule]  # each cuts the parts that the one before it left
    is_spaced: bool = False  # a text is given a space at its start

    @classmethod
    def of(cls, patterns: Sequence[str], is_spaced: bool = False) -> Self | None:
        """None unless we know them all."""
        *classes, last = patterns or [""]
        last = last.replace("\r\n", r"\r\n").replace(r"\s*[\r\n]|", r"\s*[\r\n]+|")
        rule = _OTHERS.get(last) or _our_rule(last.replace("{1,1}", ""))
        if not rule or not {*classes} <= _CLASSES.keys():
            return None
        return cls([*(_CLASSES[each] for each in classes), rule], is_spaced)

    @property
    def cut(self) -> cuts.Cut:
        return cuts.BEFORE_SPACES if self.is_spaced else self.rules[-1].cut

    @property
    def are_phrases(self) -> bool:
        """Unless they are, no match runs from a non-blank into a space."""
        return self.rules[-1].finder == finders.PHRASES

    @property
    def can_run(self) -> bool:
        return bool(kernel("split")) or all(rule.finder < finders.NUMBERS for rule in self.rules)

    def pretokens(self, texts: pa.Array) -> tuple[pa.Array, finders.Offsets]:
        """Those of all the texts in order, and where each text's begin and the last one's end."""
        if self.is_spaced:
            texts = pc.replace_substring_regex(texts, "^([^ ])", r" \1", max_replacements=1)
        (data, places), firsts = buffers(texts), np.arange(len(texts) + 1)
        for finder, kinds, _, digits in self.rules:
            table = finders.kinds_of(*kinds)
            places, inner = finders.find_pretokens(data, places, table, finder, digits)
            firsts = inner[firsts]
        return as_chunks(data, places), firsts

    def counted(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """Counted texts (text, count) to their pre-tokens (text, count), in order, not summed."""
        texts, firsts = self.pretokens(chunks["text"].rechunk().to_arrow())
        counts = chunks["count"].to_numpy().repeat(np.diff(firsts))
        return pl.DataFrame({"text": pl.Series(texts), "count": counts})


def _our_rule(pattern: str) -> _Rule | None:
    repeat = re.search(r"\\p\{N\}(?:\{1,([1-9]\d?|100)\}|(?=\||$))", pattern)  # or one digit
    digits = int(repeat[1] or 1) if repeat else None
    for split in [*(Split(split=name, digits=digits) for name in SPLITS), Phrases(digits=digits)]:
        if split.pattern.replace("{1,1}", "") == pattern:
            return _OURS[split.rule]._replace(digits=split.digits)
    return None


class PretokenTally(Tally):
    def __init__(self, split: Split | None = None) -> None:
        self.split = split or Split()
        self.counted = Counted(CountKind.PRETOKENS, self.split.as_json())
        rule = _OURS[self.split.rule]._replace(digits=self.split.digits)
        self.patterns, self.chunking = Patterns([rule]), rule.cut
        coarse = {finders.GPT2: cuts.BEFORE_BLANKS, finders.GPT4: cuts.BEFORE_SPACES_AND_LINES}
        self.cut = coarse.get(rule.finder, rule.cut)

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        return self.patterns.counted(chunks).group_by("text").sum()

    def at_once(self, batch: Batch) -> pl.DataFrame | None:
        """Phrases seldom repeat, so no table of chunks is worth its time."""
        is_usual = batch.texts.nbytes < _LONG  # a very long run has its memory checked
        is_direct = is_usual and self.patterns.are_phrases
        return compact(self.types(batch.counted())) if is_direct else None

    def kind(self) -> pl.Expr:
        return pl.lit(None, pl.String) if self.patterns.are_phrases else super().kind()
