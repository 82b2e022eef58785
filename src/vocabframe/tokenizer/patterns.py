"""Finds pre-tokens for the byte-level pipelines of other models, such as DeepSeek and GPT-4o.

Polars has no look-ahead, which these patterns use only to leave a run's last blank to what follows
it. So a text is first cut before that blank.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.engine import cuts
from vocabframe.tokenizer.splits import Split

_LOOK_AHEAD = r"|\s+(?!\S)"
_BLANKS = rf"|\s*[\r\n]+{_LOOK_AHEAD}|\s+"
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
# Patterns that only set one class of characters apart, each with what lies between its matches.
_CLASSES = {rf"\p{{N}}{times}": r"\P{N}+" for times in ("", "+", "{1,3}")}
_CLASSES[HAN_AND_KANA] = "[^" + HAN_AND_KANA[1:]
_CUT = "\U000e0080"  # unassigned, so a text that holds it goes to tokenizers
_text = pl.col("text")


@dataclass(frozen=True)
class Patterns:
    stages: list[pl.Expr]  # each turns `text` into a list of its parts
    cut: cuts.Cut  # between pre-tokens
    unsure: str = r"[\p{C}&&\S]{2}"  # tokenizers may keep such a run in one piece

    @classmethod
    def of(cls, patterns: Sequence[str], is_spaced: bool = False) -> Self | None:
        """For patterns that cut a text in turn. With `is_spaced` the text begins with a space."""
        plain = (
            p.replace("\r\n", r"\r\n").replace(r"\s*[\r\n]|", r"\s*[\r\n]+|") for p in patterns
        )
        *classes, words = list(plain) or [""]
        is_known = words in (GPT2, GPT4, O200K, TEKKEN, DEEPSEEK) and {*classes} <= _CLASSES.keys()
        # DeepSeek's pattern passes over controls, and over the digits that another has set apart.
        if not is_known or (words == DEEPSEEK and "{N}" not in "".join(classes)):
            return None
        last_blank = r"\s" if words == GPT2 else r"[^\S\r\n]"
        spaced = _text.str.replace("^([^ ])", " $1") if is_spaced else _text
        stages = [
            *(_text.str.extract_all(f"{each}|{_CLASSES[each]}") for each in classes),
            spaced.str.replace_all(rf"(\s)({last_blank}\S)", f"${{1}}{_CUT}$2").str.split(_CUT),
            _text.str.extract_all(words.replace(_LOOK_AHEAD, "") + r"|\p{N}+|\p{C}"),
        ]
        cut = cuts.BETWEEN_GPT2_PRETOKENS if words == GPT2 else cuts.BETWEEN_O200K_PRETOKENS
        return cls(stages, cuts.BEFORE_SPACES if is_spaced else cut)

    def pretokens(self, texts: pa.Array) -> tuple[pa.Array, NDArray[np.int64]]:
        """Those of all the texts in order, and where each text's begin and the last one's end."""
        firsts = np.arange(len(texts) + 1)
        for stage in self.stages:
            lists = pl.DataFrame({"text": texts}).select(stage).to_series().rechunk().to_arrow()
            texts, firsts = lists.values, np.asarray(lists.offsets)[firsts]
        return texts, firsts
