"""A sample of a corpus's text, gathered while it is counted, on which tokenizers are compared."""

import re
import zlib
from collections.abc import Iterator

import numpy as np
import polars as pl

from vocabframe.corpus import Batch
from vocabframe.engine.budget import Budget
from vocabframe.show.text import byte_size
from vocabframe.subword.pieces import pieces
from vocabframe.subword.spec import TokenizerSpec

_PASSAGE = 16_384  # characters that are sampled together
_CUT = re.compile(r"(?<=\S) ")
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 divided by the golden ratio
_SCHEMA = {"document": pl.UInt64, "text": pl.String, "key": pl.UInt64}
_BYTES = pl.col("text").str.len_bytes().cast(pl.UInt64)


class Sample:
    """A bottom-k sample, so that a pipe has to be read only once.

    Each passage has a key that depends on it alone, and the lowest keys stay until they fill
    `size` bytes.
    """

    def __init__(self, spec: TokenizerSpec, size: int, budget: Budget) -> None:
        self.spec, self.size, self._budget = spec, size, budget
        self.passages = pl.DataFrame(schema=_SCHEMA)
        self._highest, self._seen = 2**64 - 1, 0
        self._earlier = self._documents = 0

    @property
    def is_whole(self) -> bool:
        """Whether the sample is the whole corpus."""
        return len(self.passages) == self._seen

    def see(self, batch: Batch) -> None:
        if self._earlier + batch.first < self._documents:  # each part of a mix counts from 0
            self._earlier = self._documents
        first = self._earlier + batch.first
        self._documents = first + len(batch.texts) - batch.more
        if self.size:
            self._draw(passages_of(self.spec, Batch(batch.texts, first)))

    def _draw(self, passages: pl.DataFrame) -> None:
        drawn = passages.filter(pl.col("key") <= self._highest)
        if len(drawn):
            check_memory(drawn, self._budget)
            # Through Arrow, which copies the texts: a view would hold on to its whole batch.
            self.passages = pl.concat([self.passages, pl.DataFrame(drawn.to_arrow())])
        if len(drawn) and self.passages.select(_BYTES.sum()).item() > self.size:
            self.passages = self.passages.sort("key", "document", "text")
            self.passages = self.passages.filter(_BYTES.cum_sum() - _BYTES < self.size)
            self._highest = self.passages["key"][-1]
        self._seen += len(passages)


def passages_of(spec: TokenizerSpec, batch: Batch) -> pl.DataFrame:
    """(document, text, key), with long documents in parts that have the same tokens."""
    # Multiples of the golden ratio spread evenly over any number of documents.
    documents = batch.frame().filter(_BYTES > 0)
    documents = documents.with_columns(key=documents["document"].to_numpy() * np.uint64(_GOLDEN))
    if spec.cut is None:
        return documents
    rows = [
        (number, passage, (number + zlib.crc32(passage.encode())) * _GOLDEN % 2**64)
        for number, text, _ in documents.filter(_BYTES > _PASSAGE).iter_rows()
        for part in _cut(text)
        for passage in (pieces(spec, part) if len(part) > 2 * _PASSAGE else [part])
    ]
    cut = pl.DataFrame(rows, _SCHEMA, orient="row")
    return pl.concat([documents.filter(_BYTES <= _PASSAGE), cut])


def check_memory(passages: pl.DataFrame, budget: Budget) -> None:
    """Refuse to compare a passage whose two encodings would break the limit."""
    longest = passages.select(_BYTES.max()).item() or 0
    budget.require(200 * longest, f"Comparing a text of {byte_size(longest)} that cannot be cut")


def _cut(text: str) -> Iterator[str]:
    start = 0
    while cut := _CUT.search(text, start + _PASSAGE):
        yield text[start : cut.start()]
        start = cut.start()
    yield text[start:]
