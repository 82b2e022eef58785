"""Finds and counts pre-tokens: the matches of `Split.pattern`."""

from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.corpus import Batch
from vocabframe.engine import Tally, cuts
from vocabframe.engine.store import compact
from vocabframe.native.count import Codes, as_chunks
from vocabframe.native.split import GPT2, GPT4, PHRASES, find_pretokens, kinds_of
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.text.hashing import buffers
from vocabframe.tokenizer.splits import Phrases, Split

# By rule: where a long document is parted, and where a batch is cut into chunks.
_CUTS = {
    "words": (cuts.BEFORE_BLANKS, cuts.BETWEEN_PRETOKENS),
    "gpt2": (cuts.BEFORE_BLANKS, cuts.BETWEEN_GPT2_PRETOKENS),
    "gpt4": (cuts.BEFORE_SPACES_AND_LINES, cuts.BETWEEN_GPT4_PRETOKENS),
    "qwen35": (cuts.BEFORE_SPACES_AND_LINES, cuts.BETWEEN_GPT4_PRETOKENS),
    "phrases": (cuts.BETWEEN_PHRASES, cuts.BETWEEN_PHRASES),
}
_LONG = 2**23  # bytes
_FINDERS = {"gpt4": GPT4, "qwen35": GPT4, "phrases": PHRASES}


class PretokenTally(Tally):
    def __init__(self, split: Split | None = None) -> None:
        self.split = split or Split()
        self.counted = Counted(CountKind.PRETOKENS, self.split.as_json())
        self.cut, self.chunking = _CUTS[self.split.rule]
        self._are_phrases = isinstance(self.split, Phrases)

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        return from_chunks(chunks, self.split).group_by("text").agg(pl.col("count").sum())

    def at_once(self, batch: Batch) -> pl.DataFrame | None:
        """Phrases seldom repeat, so no table of chunks is worth its time."""
        is_usual = batch.texts.nbytes < _LONG  # a very long run has its memory checked
        return compact(self.types(batch.counted())) if self._are_phrases and is_usual else None

    def kind(self) -> pl.Expr:
        return pl.lit(None, pl.String) if self._are_phrases else super().kind()


def from_chunks(chunks: pl.DataFrame, split: Split) -> pl.DataFrame:
    """Counted texts (text, count) to their pre-tokens (text, count), in order and not summed."""
    texts, firsts = pretokens(chunks["text"].rechunk().to_arrow(), split)
    counts = chunks["count"].to_numpy().repeat(np.diff(firsts))
    return pl.DataFrame({"text": pl.Series(texts), "count": counts})


def pretokens(texts: pa.Array, split: Split) -> tuple[pa.Array, np.ndarray]:
    """Those of all the texts in order, and where each text's begin and the last one's end."""
    data, offsets = buffers(texts)
    finder = _FINDERS.get(split.rule, GPT2)
    places, firsts = find_pretokens(data, offsets, _kinds(split.split), finder, split.digits)
    return as_chunks(data, places), firsts


@cache
def _kinds(rule: str) -> Codes:
    letter = r"[\p{L}\p{M}]" if Split(split=rule).keeps_marks else r"\p{L}"
    return kinds_of(letter, r"[ \t-\r]" if rule == "words" else r"\s")
