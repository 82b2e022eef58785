"""Finds pre-tokens by the common rules, for any choice of letters and blanks.

The twin is Python's regex, over a text in which each character beyond ASCII is replaced by one of
its kind. For the rules of other models, from NUMBERS on, the twin is tokenizers.
"""

import re
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vocabframe.native import kernel
from vocabframe.native.count import Codes
from vocabframe.native.find import members

Offsets = NDArray[np.int64]
GPT2, GPT4, PHRASES, WORDS, NUMBERS, O200K, TEKKEN, DEEPSEEK = range(8)
# Capitals, small letters, marks and controls, which GPT-4o's rule and DeepSeek's tell apart.
FINER = (r"[\p{Lu}\p{Lt}]", r"\p{Ll}", r"\p{M}", r"\p{C}")
_STAND_INS = np.frombuffer("#x²\t".encode("latin-1"), np.uint8)  # a symbol, letter, number, blank
_ENDING, _SIGN, _BLANKS = "'(?:s|t|re|ve|m|ll|d)", r"[^\sa-zA-Z\d²]", r"\s+(?!\S)|\s+"
_THOUSANDS = r"(?<!\d)\d{1,2}(?=(?:\d{3})*(?!\d))|\d{3}|²+"
_TWINS = {
    GPT2: rf"{_ENDING}| ?[a-zA-Z]+| ?NUM| ?{_SIGN}+|{_BLANKS}",
    GPT4: rf"(?i:{_ENDING})|[^\r\na-zA-Z\d²]?[a-zA-Z]+|NUM| ?{_SIGN}+[\r\n]*|\s*[\r\n]+|{_BLANKS}",
    PHRASES: r"[^\d²\r\n]+[\r\n]*|[\r\n]+|NUM",
    WORDS: rf" *(?:{_SIGN}*['´])?[a-zA-Z]+| *NUM| *{_SIGN}+| +|[\t-\r]+",
}


@cache
def kinds_of(letter: str, blank: str, number: str = r"\p{N}", *finer: str) -> Codes:
    """By code point, the kind of the first pattern that it matches, or else that of symbols."""
    fits = [members(pattern) for pattern in (letter, number, blank, *finer)]
    return np.select(fits, np.arange(1, len(fits) + 1, dtype=np.uint8), np.uint8(0))


def find_pretokens(
    data: Codes, offsets: Offsets, kinds: Codes, rule: int, digits: int | None
) -> tuple[Offsets, Offsets]:
    """The offsets of the pre-tokens among the bytes, and of the texts among the pre-tokens."""
    if module := kernel("split"):
        places, firsts = np.empty(len(data) + 1, np.int64), np.empty_like(offsets)
        module.split(kinds, data, offsets, places, firsts, rule, digits or 0)
        return places[: firsts[-1] + 1].copy(), firsts
    leads = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))  # where characters begin
    points = np.frombuffer(str(data.data, "utf-8").encode("utf-32-le"), np.uint32)
    plain = np.where(points < 128, points, _STAND_INS[kinds[points]]).astype(np.uint8)
    plain[points == ord("ſ")], plain[points == ord("’")] = ord("S"), ord("´")  # which rules name
    text, run = plain.tobytes().decode("latin-1"), _THOUSANDS if rule == PHRASES else r"[\d²]+"
    number = rf"[\d²]{{1,{digits}}}" if digits else run
    find = re.compile(_TWINS[rule].replace("NUM", number), re.ASCII).findall
    texts = pairwise(np.searchsorted(leads, offsets).tolist())
    places = leads[np.cumsum([0, *(len(word) for a, b in texts for word in find(text[a:b]))])]
    return places, np.searchsorted(places, offsets)
