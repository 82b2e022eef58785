"""What to keep, as the user asked for it, and the named sets of tokens to ask for."""

import re
import string
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self

import polars as pl

from vocabframe.errors import ConfigError, Flag
from vocabframe.settings import given
from vocabframe.settings.base import replace
from vocabframe.settings.resizing import Limits, Requests, TrimJob
from vocabframe.text.scripts import script_class
from vocabframe.tokenizer.checkpoint import read_text
from vocabframe.tokenizer.spec import TokenizerSpec

Finder = Callable[[TokenizerSpec], Iterable[int]]
_SETS = [name for name, each in Requests.options.items() if each.repeats and not each.path]


class SelectionConfig(Requests, Limits):
    """The settings of `select_tokens`. Each list may be given as any iterable, or as one value."""

    max_vocab_size: int | None = replace(TrimJob.options["max_size"])

    @classmethod
    def of(cls, job: TrimJob) -> Self:
        own = {name: getattr(job, name) for name in (*Requests.options, *Limits.options)}
        return cls(**own, max_vocab_size=job.max_size)

    def _settle(self) -> None:
        if self.fill and self.max_vocab_size is None:
            raise ConfigError(
                f"{Flag('fill', True)} spends the room that is left under a cap. "
                f"Pass {Flag('max_size')}."
            )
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


def _where(test: Callable[[str], bool]) -> Finder:
    return lambda spec: (i for i, text in spec.decoded.items() if text and test(text))


def _made_of(characters: str) -> Finder:
    allowed = frozenset(characters)
    return _where(lambda text: bool(core := text.strip()) and allowed.issuperset(core))


_PRESETS: dict[str, tuple[str, Finder]] = {
    "special_tokens": ("added tokens marked special (always kept)", lambda spec: spec.special_ids),
    "added_tokens": ("all added tokens (always kept)", lambda spec: spec.added_ids),
    "byte_alphabet": ("byte alphabet or fallback bytes (always kept)", lambda spec: spec.byte_ids),
    "whitespace": ("tokens of white space alone", _where(str.isspace)),
    "ascii_printable": (
        "tokens of printable ASCII and ASCII white space",
        _where(frozenset(string.printable).issuperset),
    ),
    "digits": ("tokens of 0-9", _made_of(string.digits)),
    "ascii_letters": ("tokens of A-Z and a-z", _made_of(string.ascii_letters)),
    "alphanumeric": ("tokens of A-Z, a-z and 0-9", _made_of(string.ascii_letters + string.digits)),
    "punctuation": ("tokens of ASCII punctuation", _made_of(string.punctuation)),
    "single_characters": ("tokens of one character", _where(lambda text: len(text.strip()) == 1)),
}


def describe_presets() -> dict[str, str]:
    """Each preset's name and what it keeps."""
    return {name: summary for name, (summary, _) in _PRESETS.items()} | {
        "script:NAME": "tokens in one Unicode script, such as script:Cyrillic or script:Han"
    }


def preset_ids(spec: TokenizerSpec, name: str) -> Iterable[int]:
    """The tokens that a preset keeps."""
    if name in _PRESETS:
        return _PRESETS[name][1](spec)
    if not name.startswith("script:"):
        known = ", ".join(describe_presets())
        raise ConfigError(f"There is no preset {name!r}. Choose from {known}.")
    # A character of the script and none of another. Digits and marks are of none.
    own = script_class(name.removeprefix("script:"))
    foreign = rf"[^{own}\p{{Script=Common}}\p{{Script=Inherited}}]"
    texts = pl.Series(list(spec.decoded.values()), dtype=pl.String)
    matches = texts.str.strip_chars().str.contains(own) & ~texts.str.contains(foreign)
    return compress(spec.decoded, matches)
