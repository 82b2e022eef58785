"""A slow, plain scanner and ranking, written from the documented rules with `regex`."""

import unicodedata
from collections import Counter

import regex

_LETTER = r"(?:(?!\p{Han})\p{L})"
_PICTURE = r"\p{Extended_Pictographic}(?:\p{M}|\p{Emoji_Modifier})*"
RULES = [
    ("newline", r"\n"),
    ("space", r"\p{White_Space}"),
    ("word", r"\p{Han}\p{M}*"),
    ("word", rf"{_LETTER}(?:{_LETTER}|\p{{M}}|['’\u200c\u200d](?={_LETTER}))*"),
    ("number", r"\p{N}+"),
    ("symbol", r"\p{Regional_Indicator}{2}"),
    ("symbol", rf"{_PICTURE}(?:\u200d{_PICTURE})*"),
    ("symbol", r".\p{M}*"),
]
PATTERNS = {
    "default": "|".join(rule for _, rule in RULES),
    "whitespace": r"\p{White_Space}|\P{White_Space}+",
    "chars": ".",
}


def tokens(text, scanner="default", lowercase=False, normalize="nfc", pattern=None, drop_kind=()):
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if normalize != "none":
        text = unicodedata.normalize(normalize.upper(), text)
    found = regex.findall(
        pattern or "(?s)" + PATTERNS[scanner], text.lower() if lowercase else text
    )
    return [t for t in found if t and not (drop_kind and kind(t, scanner) in drop_kind)]


def kind(token, scanner="default"):
    found = next(name for name, rule in RULES if regex.match(rule, token, regex.DOTALL))
    return "word" if scanner == "whitespace" and found not in ("space", "newline") else found


def ranking(documents, **settings):
    """[(text, count), ...] by count descending, then text."""
    counts = Counter(token for document in documents for token in tokens(document, **settings))
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
