r"""Scans a short text with Python's `re`, in less time than Polars takes to start one query.

The two engines read classes such as `\w` differently. So Polars is asked once which characters of
a small alphabet each class holds, and the pattern is spelled out with those. A text with any other
character, and a pattern that the engines might match differently, are left to Polars.
"""

import re
from dataclasses import dataclass

import polars as pl

from vocabframe import scan
from vocabframe.settings import ScanConfig
from vocabframe.text.ngrams import APART

_ASCII = "".join(map(chr, range(128)))
# Latin, Cyrillic and their punctuation, none of which NFC changes or composes.
_COMMON = "".join(map(chr, [*range(0x300), *range(0x400, 0x483), *range(0x2010, 0x2028), 0x20AC]))
# What is no set of characters. A group may not repeat, which can take `re` for ever.
_SYNTAX = re.compile(r"\(\?:|\((?!\?)|\)(?![*+{])|\||(?:[?*+]|\{[0-9]+(?:,[0-9]*)?\})\??(?![?*+{])")
_UNSURE = re.compile(r"[()?*+{}^$]|\\[ABz<>]")


@dataclass(frozen=True)
class ShortScanner:
    config: ScanConfig
    regex: re.Pattern[str]
    foreign: re.Pattern[str]  # finds a character outside the alphabet
    blanks: str
    dropped: frozenset[str]  # the characters that begin a token of a dropped kind
    stop_words: frozenset[str]

    def terms(self, text: str) -> list[str] | None:
        """The kept tokens and then their runs, as a build counts them; or None, to ask Polars."""
        config = self.config
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        lower = text.lower() if config.lowercase else text
        if not text.isascii() and self.foreign.search(text + lower):
            return None
        tokens = self.regex.findall(lower)
        if "" in tokens:  # after an empty match, the engines go on in different ways
            return None
        kept = [t for t in tokens if self._is_kept(t)] if self.dropped else tokens
        kept = [t for t in kept if t not in self.stop_words] if self.stop_words else kept
        if config.ngrams is None:
            return kept
        solid = [token for token in kept if token.strip(self.blanks)]
        if " " in "".join(solid):
            return None
        return kept + [
            " ".join(stretch[at : at + n])
            for stretch in (self._stretches(lower, set(solid)) if config.adjacent else [solid])
            for n in range(2, config.ngrams + 1)
            for at in range(len(stretch) - n + 1)
        ]

    def _is_kept(self, token: str) -> bool:
        first = token.lstrip(self.blanks)[:1] or ("\n" if token == "\n" else " ")
        return first not in self.dropped

    def _stretches(self, text: str, solid: set[str]) -> list[list[str]]:
        found: list[list[str]] = [[]]
        end = 0
        for match in self.regex.finditer(text):
            if match[0] in solid:
                between, end = text[end : match.start()], match.end()
                if between.strip(self.blanks) or between.count("\n") >= APART:
                    found.append([])
                found[-1].append(match[0])
        return found


def short_scanner(config: ScanConfig) -> ShortScanner | None:
    alphabet = _COMMON if config.normalize in ("nfc", "none") else _ASCII
    characters = pl.Series("text", list(alphabet))

    def members(regex: str) -> str:
        return "".join(characters.filter(characters.str.contains(regex)))

    def spelled(regex: str) -> str:
        found = members(regex)
        return f"[{re.escape(found)}]" if found else r"[^\s\S]"

    if config.scanner == "unicode":
        return None
    if config.scanner == "default" and config.pattern is None:
        letter, number = spelled(scan.LETTER), spelled(r"\p{N}")
        regex = f"{letter}+(?:['’]{letter}+)*|{number}+|(?s:.)"  # as `scan.INERT_PATTERN`
    else:
        regex, rest = "", scan.pattern(config).removeprefix("(?u)")
        while rest:
            if syntax := _SYNTAX.match(rest):
                atom = syntax[0]
                regex += "(?:" if atom == "(" else atom
            elif not (atom := next(scan.atoms(rest), "")) or _UNSURE.fullmatch(atom):
                return None
            elif atom == r"\b":
                if rest[2:3] == "{":  # as in \b{start}
                    return None
                word = spelled(r"\w")
                regex += f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
            elif re.search(r"\[\^?\]", atom) or _is_invalid(atom):
                return None
            elif rest[len(atom) :].startswith(("*", "+", "{")) and _crosses_words(members(atom)):
                return None  # as `.*`, after which `re` may go back over the text many times
            else:
                regex += spelled(atom)
            rest = rest[len(atom) :]
    kind = scan.kind(ScanConfig(scanner=config.scanner))
    dropped = characters.to_frame().filter(kind.is_in(config.drop_kind))["text"]
    return ShortScanner(
        config,
        re.compile(regex),
        re.compile(f"[^{re.escape(alphabet)}]"),
        members(r"\s"),
        frozenset(dropped),
        frozenset(config.stop_words or ()),
    )


def _crosses_words(members: str) -> bool:
    return " " in members and any(map(str.isalpha, members))


def _is_invalid(atom: str) -> bool:
    return bool(pl.Series([""]).str.contains(atom, strict=False).has_nulls())
