"""Text made safe to show: every character visible, and the rule reversible."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

RULE = (
    r"\\ is a backslash, \s a space, \n LF, \r CR, \t a tab, and \u{HEX} any other blank, "
    "control or invisible character, or a mark with nothing to sit on"
)

_SHORT = {"\\": "\\\\", " ": "\\s", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_LONG = {short: character for character, short in _SHORT.items()}
# Letters, marks and symbols that draw nothing: fillers, variation selectors, blank Braille.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


def escape(text: str) -> str:
    r"""Spell a token by `RULE`: "a b\n" gives `a\sb\n`."""
    if text.isascii() and text.isalnum():
        return text
    shown, bare = [], True
    for character in text:
        group = unicodedata.category(character)[0]
        hidden = group in "CZ" or (bare and group == "M") or bool(_INVISIBLE.match(character))
        shown.append(_SHORT.get(character) or (_code(character) if hidden else character))
        bare = shown[-1] != character
    return "".join(shown)


def unescape(shown: str) -> str:
    """The inverse of `escape`."""
    return re.sub(
        r"\\u\{(10[0-9A-F]{4}|[0-9A-F]{1,5})\}|\\[\\snrt]",
        lambda found: chr(int(found[1], 16)) if found[1] else _LONG[found[0]],
        shown,
    )


def quote(text: str, longest: int = 60) -> str:
    """A token as it stands in a sentence."""
    return f'"{escape(text[:longest])}{"…" if len(text) > longest else ""}"'


def printable(message: str) -> str:
    """A message that a terminal cannot take for commands. Spaces and line ends stay."""
    return "".join(c if c.isprintable() or c == "\n" else _code(c) for c in message)


def one_line(name: str | None) -> str:
    """A source's or a group's name in a table."""
    return "null" if name is None else printable(name).replace("\n", "\\n")


def width(shown: str) -> int:
    """The number of terminal columns that an escaped text takes."""
    if shown.isascii():
        return len(shown)
    drawn = (c for c in shown if unicodedata.category(c) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in drawn)


def plural(number: int, noun: str, nouns: str = "") -> str:
    return f"{number:,} {noun if number == 1 else nouns or noun + 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few of a list: "a, b and 7 more"."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def dropped_phrases(dropped: Mapping[str, int]) -> list[str]:
    """{"space": 2, "stop_words": 1} gives "2 space tokens" and "1 stop word"."""
    return [
        plural(times, name.replace("_", " ").removesuffix("s") if "_" in name else f"{name} token")
        for name, times in dropped.items()
    ]


def byte_size(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return plural(round(size), "byte")


def _code(character: str) -> str:
    return f"\\u{{{ord(character):X}}}"
