"""What selection and verification need of a corpus's text, gathered while it is counted."""

import re
import zlib
from collections.abc import Iterator

import numpy as np
import polars as pl

from vocabframe.corpus import Batch
from vocabframe.engine.chunks import count_runs
from vocabframe.methods.trim.dependencies import can_bypass_dead_ends, dead_end_pieces
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.subword.tally import in_slices

_PASSAGE = 16_384  # characters that are sampled together
_CUT = re.compile(r"(?<=\S) ")
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 divided by the golden ratio
_SCHEMA = {"document": pl.UInt64, "text": pl.String, "key": pl.UInt64}
_BYTES = pl.col("text").str.len_bytes().cast(pl.UInt64)


class Survey:
    """Keeps a bottom-k sample of the text, so that a pipe has to be read only once.

    Each passage has a key that depends on it alone, and the lowest keys stay until they fill
    `size` bytes.
    """

    def __init__(self, spec: TokenizerSpec, size: int) -> None:
        self.spec = spec
        self.sample = pl.DataFrame(schema=_SCHEMA)
        self.dead_ends: set[int] = set()
        self._size, self._highest, self._seen = size, 2**64 - 1, 0
        self._has_dead_ends = can_bypass_dead_ends(spec)

    @property
    def needs_text(self) -> bool:
        return bool(self._size) or self._has_dead_ends

    @property
    def is_whole(self) -> bool:
        """Whether the sample is the whole corpus."""
        return len(self.sample) == self._seen

    def see(self, batch: Batch) -> None:
        if self._size:
            self._draw(self._passages(batch))
        if self._has_dead_ends:
            self._find_dead_ends(count_runs(batch, self.spec.chunking))

    def _passages(self, batch: Batch) -> pl.DataFrame:
        # Multiples of the golden ratio spread evenly over any number of documents.
        documents = batch.frame().filter(_BYTES > 0)
        keys = documents["document"].to_numpy() * np.uint64(_GOLDEN)
        documents = documents.with_columns(key=keys)
        if self.spec.cut is None:
            return documents
        rows = [
            (number, passage, (number + zlib.crc32(passage.encode())) * _GOLDEN % 2**64)
            for number, text, _ in documents.filter(_BYTES > _PASSAGE).iter_rows()
            for passage in _cut(text)
        ]
        cut = pl.DataFrame(rows, _SCHEMA, orient="row")
        return pl.concat([documents.filter(_BYTES <= _PASSAGE), cut])

    def _draw(self, passages: pl.DataFrame) -> None:
        drawn = passages.filter(pl.col("key") <= self._highest)
        if len(drawn):
            # Through Arrow, which copies the texts: a view would hold on to its whole batch.
            self.sample = pl.concat([self.sample, pl.DataFrame(drawn.to_arrow())])
        if len(drawn) and self.sample.select(_BYTES.sum()).item() > self._size:
            self.sample = self.sample.sort("key", "document", "text")
            self.sample = self.sample.filter(_BYTES.cum_sum() - _BYTES < self._size)
            self._highest = self.sample["key"][-1]
        self._seen += len(passages)

    def _find_dead_ends(self, texts: pl.DataFrame) -> None:
        spec = self.spec
        for part in in_slices(texts):
            for text, ids in zip(
                part["text"], spec.encode_all(part["text"].to_list()), strict=True
            ):
                if spec.unk_id in ids:
                    self.dead_ends.update(
                        [spec.token_to_id[p] for p in dead_end_pieces(spec, text)]
                    )


def _cut(text: str) -> Iterator[str]:
    start = 0
    while cut := _CUT.search(text, start + _PASSAGE):
        yield text[start : cut.start()]
        start = cut.start()
    yield text[start:]
