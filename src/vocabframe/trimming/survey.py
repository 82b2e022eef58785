"""One reading of the corpus: its counts, and what selection and verification need of its text."""

import re
import threading
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from vocabframe.artifacts import Counts, count_corpus
from vocabframe.config import RunConfig
from vocabframe.corpus import Batch, CorpusSource, open_corpus
from vocabframe.trimming.dependencies import can_bypass_dead_ends, dead_end_pieces
from vocabframe.trimming.spec import TokenizerSpec
from vocabframe.trimming.tally import TokenTally, in_slices, space_chunks

_PASSAGE = 16_384  # characters that are sampled together
_CUT = re.compile(r"(?<=\S) ")
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 divided by the golden ratio
_SCHEMA = {"document": pl.UInt64, "text": pl.String, "lot": pl.UInt64}
_BYTES = pl.col("text").str.len_bytes().cast(pl.UInt64)


class Survey(TokenTally):
    """A tally that also keeps a sample of the text, so that a pipe has to be read only once.

    Each passage draws a lot, and the lowest lots stay until they fill `size` bytes. A lot depends
    on the passage alone, so the sample is the same in whatever order the threads come.
    """

    def __init__(self, spec: TokenizerSpec, size: int, fast: bool) -> None:
        super().__init__(spec, fast)
        self.sample = pl.DataFrame(schema=_SCHEMA)
        self.dead_ends: set[int] = set()
        self._size, self._highest, self._seen = size, 2**64 - 1, 0
        self._has_dead_ends = can_bypass_dead_ends(spec)
        self._lock = threading.Lock()

    @property
    def is_whole(self) -> bool:
        """Whether the sample is the whole corpus."""
        return len(self.sample) == self._seen

    def count(self, source: CorpusSource | None, options: Mapping[str, Any]) -> Counts:
        run = RunConfig.pick(options)
        is_sharded = run.work_dir is not None or run.ray is not None
        if not is_sharded or open_corpus(source, options).size is None:
            return count_corpus(source, self, options)
        # Shards that are counted elsewhere, or were counted earlier, do not pass by here.
        counts = count_corpus(source, TokenTally(self.spec, self._fast is not None), options)
        if self._size or self._has_dead_ends:
            for batch in open_corpus(source, options).batches(self.cut):
                self._see(batch)
        return counts

    def read(self, source: CorpusSource | None, options: Mapping[str, Any]) -> None:
        """Look at a corpus without counting it."""
        corpus = open_corpus(source, options)
        for batch in corpus.batches(self.cut):
            self._see(batch)
        corpus.manifest()  # tells of anything left out

    def chunks(self, batch: Batch) -> pl.DataFrame:
        self._see(batch)
        return super().chunks(batch)

    def _see(self, batch: Batch) -> None:
        if self._size:
            self._draw(self._passages(batch))
        if self._has_dead_ends:
            self._find_dead_ends(batch.frame() if self.cut == "never" else space_chunks(batch))

    def _passages(self, batch: Batch) -> pl.DataFrame:
        # Multiples of the golden ratio spread evenly over any number of documents.
        documents = batch.frame().filter(_BYTES > 0)
        lots = documents["document"].to_numpy() * np.uint64(_GOLDEN)
        documents = documents.with_columns(lot=lots)
        if self.cut == "never":
            return documents
        rows = [
            (number, passage, (number + zlib.crc32(passage.encode())) * _GOLDEN % 2**64)
            for number, text, _ in documents.filter(_BYTES > _PASSAGE).iter_rows()
            for passage in _cut(text)
        ]
        cut = pl.DataFrame(rows, _SCHEMA, orient="row")
        return pl.concat([documents.filter(_BYTES <= _PASSAGE), cut])

    def _draw(self, passages: pl.DataFrame) -> None:
        with self._lock:
            drawn = passages.filter(pl.col("lot") <= self._highest)
            if len(drawn):
                # Through Arrow, which copies the texts: a view would hold on to its whole batch.
                self.sample = pl.concat([self.sample, pl.DataFrame(drawn.to_arrow())])
            if len(drawn) and self.sample.select(_BYTES.sum()).item() > self._size:
                self.sample = self.sample.sort("lot", "document", "text")
                self.sample = self.sample.filter(_BYTES.cum_sum() - _BYTES < self._size)
                self._highest = self.sample["lot"][-1]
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
