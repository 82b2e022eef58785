r"""Scans a short text with Python's `re`, in less time than Polars takes to start one query.

The two engines read classes such as `\w` differently. So Polars is asked once which characters of
an alphabet each class holds, and the pattern is spelled out with those. A text with any other
character, and any but a simple pattern, are left to Polars.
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
from vocabframe.text.patterns import CLASS
from vocabframe.text.stems import stems

_CLASS = re.compile(rf"{CLASS}|\\[wWdDsS]|\\[pPx]\{{[^}}]*\}}|\\[pP].")
# With c for each class, the alternatives that never match nothing, nor make `re` go far back.
_RUN = r"([c#@-]\?)?[c#@'’-]+(\+|\{[1-9][0-9]*,[0-9]*\})?"
_SIMPLE = re.compile(rf"(\\b)?{_RUN}(\\b|\(\?:[c'’-]+\+?\)[*?])?")
_QUICKER = {r"\b\w\w+\b": r"\w\w+"}  # scikit-learn's pattern, and one with the same matches


class ShortScanner:
    def __init__(self, config: ScanConfig, pattern: str) -> None:
        word, spelled = _spelled(r"\w"), _CLASS.sub(lambda found: _spelled(found[0]), pattern)
        boundary = f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
        self.config, self.regex = config, re.compile(spelled.replace(r"\b", boundary))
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
        tokens = self.regex.findall(prepared)
        kept = [t for t in tokens if self._is_kept(t)] if self.dropped else tokens
        kept = [t for t in kept if t not in self.stop_words] if self.stop_words else kept
        types = stems(kept, config) if config.stem else kept
        if config.ngrams is None:
            return types
        solid = [token for token in types if token.strip(self.blanks)]
        if " " in "".join(solid):
            return None
        starts = self._starts(prepared, set(kept)) if config.adjacent else [0]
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

    def _starts(self, text: str, kept: set[str]) -> Iterator[int]:
        """Among the kept tokens that are not blank, those into which no run goes on."""
        end, matches = 0, self.regex.finditer(text)
        for at, match in enumerate(m for m in matches if m[0] in kept and m[0].strip(self.blanks)):
            between, end = text[end : match.start()], match.end()
            if not at or between.strip(self.blanks) or between.count("\n") >= APART:
                yield at


def _prepared(text: str, form: str, lowercase: bool) -> str:
    text = text if form == "none" else unicodedata.normalize(cast(Any, form.upper()), text)
    return text.lower() if lowercase else text


@lru_cache(16)
def short_scanner(config: ScanConfig) -> ShortScanner | None:
    """None unless both engines are sure to match the pattern alike."""
    pattern = scan.pattern(config).removeprefix("(?u)")
    pattern = _QUICKER.get(pattern, pattern)
    is_simple = all(map(_SIMPLE.fullmatch, _CLASS.sub("c", pattern).split("|")))
    if config.scanner == "unicode" or (config.pattern is not None and not is_simple):
        return None
    return ShortScanner(config, pattern)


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
