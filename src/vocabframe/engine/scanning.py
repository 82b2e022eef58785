"""The scanner as a tally: the same tokens as `scan.scan`, found on distinct chunks only."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow.compute as pc

from vocabframe import scan
from vocabframe.config import ScanConfig
from vocabframe.corpus import Batch, Cut
from vocabframe.engine.chunks import Mask, batch_bytes, count_runs, cut_runs
from vocabframe.hashing import buffers

_CACHED = 2**18  # bytes whose masks fit in the processor's cache


@dataclass(frozen=True)
class ScanTally:
    config: ScanConfig
    documents: bool = False  # also count the documents that hold each type

    @cached_property
    def cut(self) -> Cut:
        return "blank" if scan.stops_at_blanks(self.config) else "never"

    @property
    def settings(self) -> dict[str, Any]:
        return self.config.as_json() | ({"documents": True} if self.documents else {})

    def kind(self) -> pl.Expr:
        return scan.kind(self.config)

    def chunks(self, batch: Batch) -> pl.DataFrame:
        if self.documents:
            return self._types_with_documents(batch)
        if self.cut == "never":  # whole documents hardly repeat, and are too large to hold on to
            whole = batch.frame().select("text", count=pl.lit(1, pl.UInt64))
            return self.tokens(whole, summed=True)
        return count_runs(batch, self.starts(batch))

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        if self.documents or self.cut == "never":
            return chunks
        return self.tokens(chunks, summed=True)

    def starts(self, batch: Batch) -> Mask:
        """Where runs of what may be inside a token meet runs of the ASCII around it."""
        codes = batch_bytes(batch)
        if self.cut == "never":
            inside = np.ones(len(codes), np.bool_)
        elif self.config.pattern is not None or self.config.scanner == "whitespace":
            inside = (codes != 32) & (codes - 9 > 4)
        else:
            inside = np.empty(len(codes), np.bool_)
            for at in range(0, len(codes), _CACHED):
                found = self._may_be_in_a_word(codes[at : at + _CACHED + 1])
                inside[at : at + _CACHED] = found[:_CACHED]
        starts = np.empty_like(inside)
        np.not_equal(inside[1:], inside[:-1], out=starts[1:])
        return starts

    def _may_be_in_a_word(self, codes: npt.NDArray[np.uint8]) -> Mask:
        inside: Mask = (codes > 127) | ((codes | 32) - 97 < 26) | (codes - 48 < 10)
        inside |= codes == ord("'")
        # A mark may sit on any symbol. The first mark, U+0300, begins with byte 0xCC.
        inside[:-1] |= (codes[1:] >= 0xCC) & (codes[:-1] != 32) & (codes[:-1] - 9 > 4)
        if self.config.lowercase:  # a final sigma is told by looking past these
            for character in b".:^`":
                inside |= codes == character
        return inside

    def tokens(self, chunks: pl.DataFrame, *, summed: bool = False) -> pl.DataFrame:
        """A row for each token of each chunk, with the chunk's count and other columns.

        `summed` merges most rows of equal text, which is cheap while they are in the cache.
        """
        text, config, pattern = pl.col("text"), self.config, scan.pattern(self.config)
        default = config.scanner == "default" and config.pattern is None
        # Most chunks are one word, and matching is much faster than preparing and extracting.
        ready = words = inert = unmatched = chunks.clear()
        if default and config.normalize in ("nfc", "none") and not config.lowercase:
            ready, chunks = _made_of(scan.INERT_LETTER, chunks)
        chunks = chunks.with_columns(scan.prepare(text, config))
        if default:
            words, chunks = _made_of(scan.LETTER, chunks)
            inert, chunks = _made_of(scan.INERT, chunks)
        elif config.pattern is not None:
            rest = text.str.replace_all(pattern, "").str.len_chars().cast(pl.UInt64)
            unmatched = chunks.with_columns(text=pl.lit(""), count=pl.col("count") * rest)
        found = pl.concat(
            [
                _matches(scan.INERT_PATTERN, inert),
                _matches(pattern, chunks),
                unmatched.filter(pl.col("count") > 0),
            ]
        )
        if summed:
            found = found.group_by("text").agg(pl.col("count").sum())
        return pl.concat([ready, words, found])

    def _types_with_documents(self, batch: Batch) -> pl.DataFrame:
        """(text, count, documents)"""
        runs, offsets = cut_runs(batch, self.starts(batch))
        coded = pc.dictionary_encode(runs)
        lengths = np.diff(np.searchsorted(offsets, buffers(batch.texts)[1]))
        places = pl.DataFrame(
            {"chunk": pl.Series(coded.indices), "document": np.arange(len(lengths)).repeat(lengths)}
        )
        distinct = pl.DataFrame({"text": pl.Series(coded.dictionary)}).with_columns(
            chunk=pl.int_range(pl.len(), dtype=pl.Int32), count=pl.lit(1, pl.UInt64)
        )
        return (
            places.group_by("chunk", "document")
            .agg(times=pl.len().cast(pl.UInt64))
            .join(self.tokens(distinct), on="chunk")
            .group_by("text")
            .agg(
                count=(pl.col("count") * pl.col("times")).sum(),
                documents=pl.col("document").n_unique().cast(pl.UInt64),
            )
        )


def _made_of(characters: str, chunks: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The chunks that have these characters alone, and the others."""
    fits = chunks["text"].str.contains(f"^{characters}+$")
    return chunks.filter(fits), chunks.filter(~fits)


def _matches(pattern: str, chunks: pl.DataFrame) -> pl.DataFrame:
    if chunks.is_empty():
        return chunks
    # As a series it stays on this thread, whose regex has its states worked out already.
    lists = chunks["text"].str.extract_all(pattern)
    return chunks.with_columns(lists).explode("text").filter(pl.col("text") != "")
