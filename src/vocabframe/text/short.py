r"""Scans a short text with Python's `re`, in less time than Polars takes to start one query.

The two engines read classes such as `\w` differently. So Polars is asked once which characters of
an alphabet each class holds, and the pattern is spelled out with those. A text with any other
character, and a pattern that the engines might match differently, are left to Polars.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain, pairwise
from typing import Any, cast

import numpy as np
import polars as pl

from vocabframe import scan
from vocabframe.settings import ScanConfig
from vocabframe.text.ngrams import APART
from vocabframe.text.patterns import atoms
from vocabframe.text.stems import stems

_REPEAT = r"(?:[?*+]|\{[0-9]+(?:,[0-9]*)?\})\??"
_SYNTAX = re.compile(rf"\(\?:|\((?!\?)|[)|]|{_REPEAT}(?![?*+{{])")
_UNSURE = re.compile(r"[(?*+{}^$]|\\[ABz<>]")


class ShortScanner:
    def __init__(self, config: ScanConfig, parts: list[str]) -> None:
        def compiled(boundary: str) -> re.Pattern[str]:
            own = {"(": "(?:", r"\b": boundary}
            spelled = (own.get(p) or (p if _SYNTAX.fullmatch(p) else _spelled(p)) for p in parts)
            return re.compile("".join(spelled))

        self.config, word = config, _spelled(r"\w")
        self.regex = compiled(f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))")
        # `re`'s own \b is quicker, and the same unless only one engine takes a character for \w.
        self.quick = compiled(r"\b")
        self.unlike = re.compile(_spelled(r"[\w~~[\p{L}\p{N}_]]") if r"\b" in parts else r"\A(?!)")
        self.foreign = re.compile(f"[^{_spelled('(?s:.)')[1:]}")  # outside the alphabet
        self.blanks = "".join(_members(r"\s")["text"])
        self.stop_words = frozenset(config.stop_words or ())
        is_dropped = scan.kind(ScanConfig(scanner=config.scanner)).is_in(config.drop_kind)
        self.dropped = {*_alphabet().filter(is_dropped)["text"]} if config.drop_kind else ()

    def terms(self, text: str) -> list[str] | None:
        """The kept tokens and then their runs, as a build counts them; or None, to ask Polars."""
        config = self.config
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        prepared = _prepared(text, config.normalize, config.lowercase)
        if not text.isascii() and self.foreign.search(text + prepared):
            return None
        regex = self.quick if prepared.isascii() or not self.unlike.search(prepared) else self.regex
        tokens = regex.findall(prepared)
        if "" in tokens:  # after an empty match, the engines go on in different ways
            return None
        kept = [t for t in tokens if self._is_kept(t)] if self.dropped else tokens
        kept = [t for t in kept if t not in self.stop_words] if self.stop_words else kept
        types = stems(kept, config) if config.stem else kept
        if config.ngrams is None:
            return types
        solid = [token for token in types if token.strip(self.blanks)]
        if " " in "".join(solid):
            return None
        starts = self._starts(regex.finditer(prepared), set(kept)) if config.adjacent else [0]
        return (types if 1 in config.lengths else []) + [
            " ".join(solid[at : at + n])
            for start, end in pairwise([*starts, len(solid)])
            for n in config.lengths
            if n > 1
            for at in range(start, end - n + 1)
        ]

    def _is_kept(self, token: str) -> bool:
        first = token.lstrip(self.blanks)[:1] or ("\n" if token == "\n" else " ")
        return first not in self.dropped

    def _starts(self, matches: Iterator[re.Match[str]], kept: set[str]) -> Iterator[int]:
        """Among the kept tokens that are not blank, those into which no run goes on."""
        end = 0
        for at, match in enumerate(m for m in matches if m[0] in kept and m[0].strip(self.blanks)):
            between, end = match.string[end : match.start()], match.end()
            if not at or between.strip(self.blanks) or between.count("\n") >= APART:
                yield at


def _prepared(text: str, form: str, lowercase: bool) -> str:
    text = text if form == "none" else unicodedata.normalize(cast(Any, form.upper()), text)
    return text.lower() if lowercase else text


@lru_cache(16)
def short_scanner(config: ScanConfig) -> ShortScanner | None:
    """None unless both engines are sure to match the pattern alike."""
    if config.scanner == "unicode":
        return None
    parts, rest = [], scan.pattern(config).removeprefix("(?u)")
    while rest:
        syntax = _SYNTAX.match(rest)
        parts.append(part := syntax[0] if syntax else next(atoms(rest), ""))
        rest = rest[len(part) :]
        if not syntax and not (part == r"\b" and rest[:1] != "{") and not _is_class(part):
            return None
        is_repeated = config.pattern is not None and rest.startswith(("*", "+", "{"))
        if is_repeated and _may_take_long(parts):
            return None
    return ShortScanner(config, parts)


def _is_class(atom: str) -> bool:
    if not atom or _UNSURE.fullmatch(atom) or re.search(r"\[\^?\]|^\\b", atom):
        return False
    return not pl.Series([""]).str.contains(atom, strict=False).has_nulls()


def _may_take_long(parts: list[str]) -> bool:
    r"""Whether a repeat of the last part could make `re` go back over the text many times.

    `.*` and `(\w+)+` can. `(?:'\w+)*` cannot, as each turn begins with what the rest never takes.
    """
    match parts:
        case [*_, "(" | "(?:", first, other, "+", ")"] if _is_class(first) and _is_class(other):
            return bool(_members(first)["text"].str.contains(other).any())
        case [*_, last] if _is_class(last):
            found = _members(last)["text"]
            return " " in found and bool(found.str.contains(r"\w").any())
    return True


@cache
def _alphabet() -> pl.DataFrame:
    """(text, code) of the first plane and the emoji, as far as both prepare them alike.

    Σ is left out, since its lower case depends on its neighbours.
    """
    codes = chain(range(0xD800), range(0xF900, 0x10000), range(0x1F000, 0x1FB00))
    known = [c for c in map(chr, codes) if unicodedata.category(c) != "Cn" and c != "Σ"]
    ours = [_prepared(c, "nfkd", False) + c.lower() for c in known]
    text = pl.Series("text", known)
    alike = text.filter(text.str.normalize("NFKD") + text.str.to_lowercase() == pl.Series(ours))
    return alike.to_frame().with_columns(code=np.array([*map(ord, alike.to_list())]))


def _members(atom: str) -> pl.DataFrame:
    return _alphabet().filter(pl.col("text").str.contains(atom))


@lru_cache(256)
def _spelled(atom: str) -> str:
    """A class of the alphabet's characters that the atom matches."""
    codes = _members(atom)["code"].to_numpy()
    if not len(codes):
        return r"[^\s\S]"
    spans = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
    return "[" + "".join(rf"\U{span[0]:08X}-\U{span[-1]:08X}" for span in spans) + "]"
