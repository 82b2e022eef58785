"""Counts pre-tokens.

It finds those of `Split.pattern` with masks over the characters, not with the pattern: Polars has
no look-ahead, and its regex takes several times as long over Unicode's letters.
"""

from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally, cuts
from vocabframe.engine.cuts import Mask
from vocabframe.errors import Flag, notify
from vocabframe.native.count import as_chunks
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.subword.splits import Split
from vocabframe.text.hashing import buffers

_UNKNOWN, _LETTER, _NUMBER, _BLANK, _SYMBOL = range(5)
_ENDINGS = ("s", "t", "re", "ve", "m", "ll", "d")

# By rule: where a long document is parted, and where a batch is cut into chunks.
_CUTS = {
    "default": (cuts.BEFORE_BLANKS, cuts.BETWEEN_PRETOKENS),
    "gpt2": (cuts.BEFORE_BLANKS, cuts.BETWEEN_GPT2_PRETOKENS),
    "gpt4": (cuts.BEFORE_SPACES_AND_LINES, cuts.BETWEEN_GPT4_PRETOKENS),
    "qwen35": (cuts.BEFORE_SPACES_AND_LINES, cuts.BETWEEN_GPT4_PRETOKENS),
}


class PretokenTally(Tally):
    def __init__(self, split: Split | None = None) -> None:
        self.split = split or Split()
        self.counted = Counted(CountKind.PRETOKENS, self.split.as_json())
        self.cut, self.chunking = _CUTS[self.split.rule]

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        return from_chunks(chunks, self.split).group_by("text").agg(pl.col("count").sum())


def from_chunks(chunks: pl.DataFrame, split: Split) -> pl.DataFrame:
    """Counted texts (text, count) to their pre-tokens (text, count), in order and not summed."""
    texts, firsts = pretokens(chunks["text"].rechunk().to_arrow(), split)
    counts = chunks["count"].to_numpy().repeat(np.diff(firsts))
    return pl.DataFrame({"text": pl.Series(texts), "count": counts})


def pretokens(texts: pa.Array, split: Split) -> tuple[pa.Array, np.ndarray]:
    """Those of all the texts in order, and where each text's begin and the last one's end."""
    data, offsets = buffers(texts)
    edges = np.zeros(len(data) + 1, np.bool_)
    edges[offsets] = True
    leads = data & 0xC0 != 0x80  # the first byte of each character
    points = np.frombuffer(str(data.data, "utf-8").encode("utf-32-le"), np.uint32)
    edges[:-1][leads] = _starts(points, edges[:-1][leads], split)
    places = np.flatnonzero(edges).astype(np.int64, copy=False)
    return as_chunks(data, places), np.searchsorted(places, offsets)


def tell_of_cut_words(counts: Counts, split: Split) -> None:
    """A pre-token that begins with a mark is the rest of a word. The commonest show enough."""
    text, count = pl.col("text"), pl.col("count").cast(pl.Float64)
    common = pl.DataFrame() if split.keeps_marks else next(counts.batches()).head(2**16)
    if len(common):
        cuts = count.filter(text.str.contains(r"^[\p{M}&&\P{Variation_Selector}]")).sum()
        words = count.filter(text.str.contains(r"\p{L}")).sum()
        if common.select(cuts > words / 50).item():
            cut = " cuts many words of this text at their marks, as at each vowel in Hindi; "
            kept = Flag("split", "qwen35"), " or the default keeps them whole"
            notify("cut_words", Flag("split", split.rule), cut, kept)


def _starts(points: np.ndarray, first: Mask, split: Split) -> Mask:
    """For each code point, whether a pre-token starts there. A text starts at each of `first`."""
    size, gpt4 = len(points), split.rule in ("gpt4", "qwen35")

    def follows(mask: Mask) -> Mask:
        return np.roll(mask, 1) & ~first

    def precedes(mask: Mask) -> Mask:
        return np.roll(mask & ~first, -1)

    kinds = _kinds(points, split)
    letter, number, blank, symbol = (kinds == k for k in (_LETTER, _NUMBER, _BLANK, _SYMBOL))
    starts: Mask = first | (kinds != np.roll(kinds, 1))
    last_blank = blank & precedes(~blank)
    takes_space = letter | symbol if gpt4 else ~blank

    if split.digits:
        places = np.flatnonzero(number)
        run_start = np.maximum.accumulate(np.where(starts[places], places, 0))
        starts[places[(places - run_start) % split.digits == 0]] = True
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


def _kinds(points: np.ndarray, split: Split) -> np.ndarray:
    """Each plane is classed when first met, by Polars: Python's Unicode tables are older."""
    known = _known_kinds(split.rule)
    kinds = known.take(points)
    if kinds.all():
        return kinds
    letter = r"[\p{L}\p{M}]" if split.keeps_marks else r"\p{L}"
    blank = r"[ \t-\r]" if split.rule == "default" else r"\s"
    for start in (np.unique(points[kinds == _UNKNOWN] >> 16) << 16).tolist():
        new = [point for point in range(start, start + 2**16) if not 0xD800 <= point < 0xE000]
        characters = pl.Series(list(map(chr, new)))
        fits = [characters.str.contains(each).to_numpy() for each in (letter, r"\p{N}", blank)]
        known[new] = np.select(fits, [_LETTER, _NUMBER, _BLANK], _SYMBOL)
    return known.take(points)


@cache
def _known_kinds(rule: str) -> np.ndarray:
    return np.full(0x110000, _UNKNOWN, np.uint8)
