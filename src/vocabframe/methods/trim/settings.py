"""What to keep, as the user asked for it, and the named sets of tokens to ask for."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.errors import ConfigError, Flag
from vocabframe.settings import given
from vocabframe.settings.base import replace
from vocabframe.settings.resizing import Limits, Requests, TrimJob
from vocabframe.text.scripts import script_class
from vocabframe.tokenizer.checkpoint import read_text
from vocabframe.tokenizer.spec import TokenizerSpec

_SETS = [name for name, each in Requests.options.items() if each.repeats and not each.path]
# What each keeps, and a pattern for the decoded text.
_PRESETS = {
    "special_tokens": ("added tokens marked special (always kept)", ""),
    "added_tokens": ("all added tokens (always kept)", ""),
    "byte_alphabet": ("byte alphabet or fallback bytes (always kept)", ""),
    "whitespace": ("tokens of white space alone", r"\s+"),
    "ascii_printable": ("tokens of printable ASCII and ASCII white space", r"[ -~\t-\r]+"),
    "digits": ("tokens of 0-9", r"\s*[0-9]+\s*"),
    "ascii_letters": ("tokens of A-Z and a-z", r"\s*[A-Za-z]+\s*"),
    "alphanumeric": ("tokens of A-Z, a-z and 0-9", r"\s*[A-Za-z0-9]+\s*"),
    "punctuation": ("tokens of ASCII punctuation", r"\s*[!-/:-@\[-`{-~]+\s*"),
    "single_characters": ("tokens of one character", r"\s*\S\s*"),
    "script:NAME": ("tokens in one Unicode script, such as script:Cyrillic or script:Han", ""),
}
PRESETS = {name: summary for name, (summary, _) in _PRESETS.items()}


class SelectionConfig(Requests, Limits):
    """The settings of `select_tokens`. Each list may be given as any iterable, or as one value."""

    max_vocab_size: int | None = replace(TrimJob.options["max_size"])

    def _settle(self) -> None:
        if self.fill and self.max_vocab_size is None:
            raise ConfigError(f"{Flag('fill', True)} needs a cap to fill. Pass {Flag('max_size')}.")
        for pattern in self.keep_pattern:
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise ConfigError(f"{pattern!r} is not a regular expression: {error}.") from None

    @cached_property
    def file_tokens(self) -> dict[str, list[str]]:
        """The lines of `keep_file` by file name. Nothing is a comment: `##ing` is a token."""
        tokens: dict[str, list[str]] = {}
        for path in map(Path, self.keep_file):
            lines = re.split(r"\r\n|\r|\n", read_text(path))
            tokens.setdefault(path.name, []).extend(line for line in lines if line)
        return tokens

    @property
    def limits_corpus(self) -> bool:
        """Whether a token may go although the corpus uses it."""
        return self.min_count > 1 or self.top_k is not None or self.coverage not in (None, 1)

    def as_json(self) -> dict[str, Any]:
        """The settings without paths, and in one order however they were given."""
        values = super().as_json()
        values |= {name: sorted(set(values[name])) for name in _SETS}
        values["keep_file"] = {name: sorted(set(t)) for name, t in sorted(self.file_tokens.items())}
        values["max_size"] = values.pop("max_vocab_size", None)
        return given(values | {"fill": self.fill or None})


def matching(spec: TokenizerSpec, pattern: str) -> list[int]:
    search = re.compile(pattern).search
    return [i for i, text in spec.decoded.items() if text and search(text)]


def preset_ids(spec: TokenizerSpec, name: str) -> Iterable[int]:
    """The tokens that a preset keeps."""
    if name.startswith("script:"):
        # A character of the script and none of another. Digits and marks are of none.
        own = script_class(name.removeprefix("script:"))
        foreign = rf"[^{own}\p{{Script=Common}}\p{{Script=Inherited}}]"
        texts = pl.Series(list(spec.decoded.values()), dtype=pl.String)
        matches = texts.str.strip_chars().str.contains(own) & ~texts.str.contains(foreign)
        return compress(spec.decoded, matches)
    if name not in PRESETS:
        raise ConfigError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    if pattern := _PRESETS[name][1]:
        return matching(spec, rf"\A{pattern}\Z")
    added = spec.special_ids if name == "special_tokens" else spec.added_ids
    return spec.byte_ids if name == "byte_alphabet" else added
