"""The scanner as a tally: the same tokens as `scan.scan`, found on distinct chunks only."""

import polars as pl

from vocabframe import scan
from vocabframe.config import ScanConfig
from vocabframe.corpus import Batch
from vocabframe.counted import Counted, CountKind
from vocabframe.engine import cuts
from vocabframe.engine.chunks import count_each
from vocabframe.engine.tally import Tally


class ScanTally(Tally):
    def __init__(self, config: ScanConfig, documents: bool = False) -> None:
        self.config, self.drop_kind = config, config.drop_kind
        self.counted = Counted(CountKind.SCANNED, config.as_json(), documents)
        self.cut = cuts.BEFORE_BLANKS if scan.stops_at_blanks(config) else None
        if self.cut is None:
            self.chunking = cuts.NOWHERE
        elif config.pattern is not None or config.scanner == "whitespace":
            self.chunking = cuts.AROUND_BLANKS
        else:
            self.chunking = cuts.AROUND_CASED_WORDS if config.lowercase else cuts.AROUND_WORDS

    def kind(self) -> pl.Expr:
        return scan.kind(self.config)

    def at_once(self, batch: Batch) -> pl.DataFrame | None:
        return self._types_with_documents(batch) if self.counted.documents else None

    def memory_for(self, chunks: pl.DataFrame) -> int:
        text = pl.col("text")
        sizes = text.str.len_bytes(), text.str.count_matches(scan.pattern(self.config))
        size, tokens = (chunks.select(each.cast(pl.UInt64).sum()).item() for each in sizes)
        return int(6 * size + 60 * tokens)

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        return self.tokens(chunks, summed=True)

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
        places = count_each(batch, self.chunking).rename({"text": "chunk", "count": "times"})
        chunks = places.select(pl.col("chunk").unique()).with_columns(
            text="chunk", count=pl.lit(1, pl.UInt64)
        )
        weights = batch.counted().select(weight="count").with_row_index("document")
        return (
            places.join(self.tokens(chunks), on="chunk")
            .group_by("text", "document")
            .agg(count=(pl.col("count") * pl.col("times")).sum())
            .join(weights, on="document")
            .group_by("text")
            .agg(count=(pl.col("count") * pl.col("weight")).sum(), documents=pl.sum("weight"))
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
