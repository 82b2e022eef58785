"""An even sample of a corpus's running text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from vocabframe.corpus.open.streams import Advance
from vocabframe.corpus.reader import Corpus
from vocabframe.native.count import Cut

BYTES = pl.col("text").str.len_bytes().cast(pl.UInt64)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / the golden ratio: its multiples spread evenly
_BEFORE_BLANKS = Cut(((frozenset(range(256)), frozenset(b" \n")),))
# After the last line end, or else before the last space, or else before the last character.
_CUTS = [re.compile(rb"(?s).*" + end) for end in (rb"\n(?=.)", rb"(?= )", rb"(?=[^\x80-\xBF])")]


class Sample:
    """A bottom-k sample, drawn as the text goes by, so that a pipe is read only once.

    Each passage's number gives it a key, and the lowest keys stay until they fill `size` bytes.
    """

    def __init__(self, size: int) -> None:
        self.size, self.seen_bytes, self._highest = size, 0, 2**64 - 1
        self.passages = pl.DataFrame(schema={"text": pl.String, "document": pl.UInt64})

    @property
    def is_whole(self) -> bool:
        return bool(self.passages.select(BYTES.sum()).item() == self.seen_bytes)

    def add(self, passages: pl.DataFrame) -> None:
        """(text, number, ...). What is kept stays in the order of its keys."""
        self.seen_bytes += passages.select(BYTES.sum()).item()
        keyed = passages.with_columns(key=passages["number"].to_numpy() * _GOLDEN)
        # Through Arrow, which copies the texts: a view would hold on to its whole batch.
        drawn = pl.DataFrame(keyed.filter(pl.col("key") <= self._highest).to_arrow())
        kept = pl.concat([self.passages, drawn], how="diagonal").sort("key", "document", "text")
        self.passages = kept.filter(BYTES.cum_sum() - BYTES < self.size)
        if len(self.passages) < len(kept):
            self._highest = self.passages["key"][-1]


@dataclass(frozen=True)
class Passages:
    texts: list[str]  # any first few of them are an even sample too
    corpus_bytes: int


def byte_count(texts: list[str]) -> int:
    return sum(len(text.encode()) for text in texts)


def sample_passages(
    corpus: Corpus, size: int, longest: int, seed: int = 0, advance: Advance = None
) -> Passages:
    """Passages of up to `longest` bytes, cut alike for every tokenizer, that fill `size` bytes."""
    sample, passages, first = Sample(size), _passages(corpus, longest, advance), seed * 2**32 + 1
    while texts := [passage.decode() for passage in islice(passages, 4096)]:
        numbers = np.arange(len(texts), dtype=np.uint64) + np.uint64(first % 2**64)
        sample.add(pl.DataFrame({"text": texts, "number": numbers}))
        first += len(texts)
    return Passages(sample.passages["text"].to_list(), sample.seen_bytes)


def _passages(corpus: Corpus, longest: int, advance: Advance) -> Iterator[bytes]:
    """Joined, they give the documents. None is empty, or spans two."""
    rest = b""  # of a document that goes on in the next batch
    for batch in corpus.batches(_BEFORE_BLANKS, advance):
        for document in batch.texts.to_pylist():
            text, start = rest + document.encode(), 0
            while len(text) - start > longest:
                window = start + longest // 2, start + longest + 1
                end = next(filter(None, (cut.match(text, *window) for cut in _CUTS))).end()
                yield text[start:end]
                start = end
            rest = text[start:] if batch.more else b""
            if text and not batch.more:
                yield text[start:]
