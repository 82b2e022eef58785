"""Named sets of tokens to keep."""

import string
from collections.abc import Callable, Iterable

import polars as pl

from vocabframe.errors import ConfigError
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.text.scripts import script_class

Finder = Callable[[TokenizerSpec], Iterable[int]]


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


def check_preset(name: str) -> None:
    """Refuse a name that is no preset."""
    if name.startswith("script:"):
        _in_script(pl.Series(["a"]), name.removeprefix("script:"))
    elif name not in _PRESETS:
        raise ConfigError(
            f"There is no preset {name!r}. Choose from {', '.join(describe_presets())}."
        )


def preset_ids(spec: TokenizerSpec, name: str) -> set[int]:
    """The tokens that a preset keeps."""
    check_preset(name)
    if name in _PRESETS:
        return set(_PRESETS[name][1](spec))
    texts = pl.Series(list(spec.decoded.values()), dtype=pl.String)
    matches = _in_script(texts, name.removeprefix("script:"))
    return {token_id for token_id, match in zip(spec.decoded, matches, strict=True) if match}


def _in_script(texts: pl.Series, script: str) -> pl.Series:
    """Texts with a character of the script and none of another. Digits and marks are of none."""
    own = script_class(script)
    foreign = rf"[^{own}\p{{Script=Common}}\p{{Script=Inherited}}]"
    return texts.str.strip_chars().str.contains(own) & ~texts.str.contains(foreign)
