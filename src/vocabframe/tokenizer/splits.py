r"""The rules for pre-tokens: the stretches of text that no subword crosses.

    "Don't pay 1234.\n\n  Go"    words, gpt2      Don|'t| pay| 1234|.|\n\n | Go
                                 gpt4             Don|'t| pay| |123|4|.\n\n| | Go

`words` is GPT-2's rule, in which a space stays with the word after it, with two changes. Marks
belong to their word, or Hindi would break at every vowel. And only ASCII blanks are blanks, so
that a text can be cut before one without a look at what surrounds it. qwen35 is gpt4 with
single digits, and with marks kept in their words.

A tokenizer with superwords has *phrases* for its pre-tokens, which only numbers and line ends part.

                                 phrases          Don't pay |1|234|.\n\n|  Go
"""

from collections.abc import Mapping
from typing import Any

from vocabframe.errors import ConfigError
from vocabframe.settings import given
from vocabframe.settings.building import SPLITS as SPLITS
from vocabframe.settings.building import SplitOptions

RULES = {"pretoken_rules": 1}  # raised whenever the same text could give other pre-tokens
_PHRASE_RULES = {"pretoken_rules": "phrases 1"}  # which a release without them refuses
USUAL = "qwen35"  # unless a job says otherwise; stored settings that name no rule mean `words`
_MOST_DIGITS = 100  # regex engines write out a counted repeat, and limit its size
_CONTRACTION = "'s|'t|'re|'ve|'m|'ll|'d"
_PATTERNS = {
    "words": (
        _CONTRACTION + r"| ?[\p{L}\p{M}]+| ?\p{N}DIGITS| ?[^ \t-\r\p{L}\p{M}\p{N}]+"
        r"|[ \t-\r]+(?![^ \t-\r])|[ \t-\r]+"
    ),
    "gpt2": _CONTRACTION + r"| ?\p{L}+| ?\p{N}DIGITS| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "gpt4": (
        f"(?i:{_CONTRACTION})"
        r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "qwen35": (
        f"(?i:{_CONTRACTION})"
        r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}DIGITS| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
        r"|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
}
_PHRASE = r"[^\p{N}\r\n]+[\r\n]*|[\r\n]+|"
# Threes from the right. Only the first digits look ahead, which keeps the time linear.
_THOUSANDS = r"(?<![0-9])[0-9]{1,2}(?=(?:[0-9]{3})*(?![0-9]))|[0-9]{3}|[^\P{N}0-9]+"
_USUAL_DIGITS = {"gpt4": 3, "qwen35": 1}


class Split(SplitOptions):
    def _settle(self) -> None:
        self._set("split", self.split or "words")
        self._set("digits", self.digits or _USUAL_DIGITS.get(self.split))
        if (self.digits or 0) > _MOST_DIGITS:
            raise ConfigError(f"digits is {self.digits}. Give {_MOST_DIGITS} or fewer.")

    @property
    def rule(self) -> str:
        return self.split

    @property
    def words(self) -> "Split":
        return Split(split=self.split, digits=self.digits)

    @classmethod
    def from_json(cls, settings: Mapping[str, Any]) -> "Split":
        """From the settings of counts of pre-tokens, or of what was learned from them."""
        if _PHRASE_RULES.items() <= settings.items():
            return Phrases.pick(settings)
        if not RULES.items() <= settings.items():
            raise ConfigError("These counts have other rules for pre-tokens. Upgrade vocabframe.")
        return cls.pick(settings)

    def as_json(self) -> dict[str, Any]:
        rule = None if self.split == "words" else self.split
        return RULES | given({"split": rule, "digits": self.digits})

    @property
    def pattern(self) -> str:
        """The rule as tokenizers and tiktoken take it."""
        repeat = "+" if self.digits is None else f"{{1,{self.digits}}}"
        is_qwens = (self.rule, self.digits) == ("qwen35", 1)  # spelled as Qwen spells it
        return _PATTERNS[self.rule].replace("DIGITS", "" if is_qwens else repeat)


class Phrases(Split):
    """`split` is the rule for the words within them, which only the earlier merges keep to."""

    @property
    def rule(self) -> str:
        return "phrases"

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | _PHRASE_RULES

    @property
    def pattern(self) -> str:
        return _PHRASE + (rf"\p{{N}}{{1,{self.digits}}}" if self.digits else _THOUSANDS)
