"""Finds pre-tokens by GPT-2's rule or GPT-4's, for any choice of letters and blanks; or phrases.

The twin uses masks over the characters, not the rules' patterns: Polars has no look-ahead, and its
regex takes several times as long over Unicode's letters. For the rules from NUMBERS on, which only
encoding uses, the twin is tokenizers.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from vocabframe.native import kernel
from vocabframe.native.count import Codes, Mask
from vocabframe.native.find import members

Offsets = NDArray[np.int64]
_SYMBOL, _LETTER, _NUMBER, _BLANK = range(4)
GPT2, GPT4, PHRASES, NUMBERS, O200K, TEKKEN, DEEPSEEK, WORDS = range(8)
# Capitals, small letters, marks and controls, which GPT-4o's rule and DeepSeek's tell apart.
FINER = (r"[\p{Lu}\p{Lt}]", r"\p{Ll}", r"\p{M}", r"\p{C}")
_ENDINGS = ("s", "t", "re", "ve", "m", "ll", "d")


@cache
def kinds_of(letter: str, blank: str, number: str = r"\p{N}", *finer: str) -> Codes:
    """By code point, the kind of the first pattern that it matches, or else that of symbols."""
    fits = [members(pattern) for pattern in (letter, number, blank, *finer)]
    return np.select(fits, np.arange(1, len(fits) + 1, dtype=np.uint8), np.uint8(_SYMBOL))


def find_pretokens(
    data: Codes, offsets: Offsets, kinds: Codes, rule: int, digits: int | None
) -> tuple[Offsets, Offsets]:
    """The offsets of the pre-tokens among the bytes, and of the texts among the pre-tokens."""
    if module := kernel("split"):
        places, firsts = np.empty(len(data) + 1, np.int64), np.empty_like(offsets)
        module.split(kinds, data, offsets, places, firsts, rule, digits or 0)
        return places[: firsts[-1] + 1].copy(), firsts
    edges = np.zeros(len(data) + 1, np.bool_)
    edges[offsets] = True
    leads = data & 0xC0 != 0x80  # the first byte of each character
    points = np.frombuffer(str(data.data, "utf-8").encode("utf-32-le"), np.uint32)
    text = points, edges[:-1][leads], kinds[points]
    edges[:-1][leads] = (
        _phrase_starts(*text, digits) if rule == PHRASES else _starts(*text, rule == GPT4, digits)
    )
    places = np.flatnonzero(edges).astype(np.int64, copy=False)
    return places, np.searchsorted(places, offsets)


def _phrase_starts(points: np.ndarray, first: Mask, kinds: Codes, digits: int | None) -> Mask:
    number, newline = kinds == _NUMBER, np.isin(points, (ord("\n"), ord("\r")))
    grouped = number if digits else (points >= ord("0")) & (points <= ord("9"))
    starts: Mask = first | (np.roll(newline, 1) & ~newline)
    starts |= (number != np.roll(number, 1)) | (grouped != np.roll(grouped, 1))
    places, edges = np.flatnonzero(grouped), np.append(np.flatnonzero(starts), len(points))
    run = np.searchsorted(edges, places, "right")
    starts[places[(places - edges[run - 1 if digits else run]) % (digits or 3) == 0]] = True
    return starts


def _starts(points: np.ndarray, first: Mask, kinds: Codes, gpt4: bool, digits: int | None) -> Mask:
    """For each code point, whether a pre-token starts there. A text starts at each of `first`."""
    size = len(points)

    def follows(mask: Mask) -> Mask:
        return np.roll(mask, 1) & ~first

    def precedes(mask: Mask) -> Mask:
        return np.roll(mask & ~first, -1)

    letter, number, blank, symbol = (kinds == k for k in (_LETTER, _NUMBER, _BLANK, _SYMBOL))
    starts: Mask = first | (kinds != np.roll(kinds, 1))
    last_blank = blank & precedes(~blank)
    takes_space = letter | symbol if gpt4 else ~blank

    if digits:
        places = np.flatnonzero(number)
        run_start = np.maximum.accumulate(np.where(starts[places], places, 0))
        starts[places[(places - run_start) % digits == 0]] = True
    if gpt4:
        newline = (points == ord("\n")) | (points == ord("\r"))
        last_blank &= ~newline
        # Line ends stay with the symbols before them; other blanks are cut after their last one.
        begins, ends = newline & ~follows(newline), newline & ~precedes(newline)
        stays, after = follows(symbol)[begins], np.flatnonzero(ends) + 1
        run = np.searchsorted(np.flatnonzero(starts), after)
        cut = after[stays | (np.diff(run, append=-1) != 0)]
        starts[cut[cut < size]] = True
        starts &= ~(newline & follows(symbol))
    starts |= last_blank
    starts &= ~(takes_space & follows(points == ord(" ")))
    apostrophes = np.flatnonzero(starts & (points == ord("'")))
    if gpt4:  # a word also takes any other blank before it, or a symbol that stands alone
        starts &= ~(letter & follows(last_blank | (symbol & starts)))

    for ending in _ENDINGS:
        found = apostrophes[apostrophes + len(ending) < size]
        for step, wanted in enumerate(ending, 1):
            spellings = wanted + wanted.upper() + "ſ" * (wanted == "s") if gpt4 else wanted
            found = found[np.isin(points[found + step], [*map(ord, spellings)])]
            found = found[~first[found + step]]
        after = found + len(ending) + 1
        starts[found + 1], starts[after[after < size]] = False, True
    return starts
