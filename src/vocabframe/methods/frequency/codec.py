"""Encoding and decoding with a frequency vocabulary."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vocabframe import scan
from vocabframe.artifacts import Vocabulary
from vocabframe.codec import Codec, Encoded, describe, look_up
from vocabframe.config import REQUIRED_RESERVED, ScanConfig
from vocabframe.corpus import Batch
from vocabframe.corpus.batches import as_texts
from vocabframe.engine.scanning import ScanTally
from vocabframe.forks import safely

_UNK, _BOS = map(REQUIRED_RESERVED.index, ("<unk>", "<bos>"))


class ScanCodec(Codec):
    opening, unk_id = (_BOS,), _UNK

    def __init__(self, vocabulary: Vocabulary, config: ScanConfig) -> None:
        self._vocabulary, self._tally = vocabulary, safely(ScanTally, config)
        self.cut, self.chunking = self._tally.cut, self._tally.chunking
        # A text must not be able to forge the start of a document.
        self._ids = {**vocabulary.token_to_id, "<bos>": _UNK}
        # Where the vocabulary has no spaces of its own, words would run together.
        self._gap = " " if config.pattern or "space" in config.drop_kind else ""

    @cached_property
    def entries(self) -> pl.DataFrame:
        return describe(self._vocabulary.frame, self._vocabulary.frame["text"])

    def encode(self, texts: pa.Array) -> Encoded:
        types, places, offsets = safely(_scanned, texts, self._tally.config)
        return np.array([self._ids.get(text, _UNK) for text in types], np.uint32)[places], offsets

    def tokens(self, chunks: pl.DataFrame) -> pl.DataFrame:
        text, unknown, tally = pl.col("text"), pl.col("id") == _UNK, self._tally
        found = tally.tokens(chunks.with_columns(count=pl.lit(1, pl.UInt64)))
        return (
            found.filter(
                text != "", ~tally.kind().is_in(tally.drop_kind) if tally.drop_kind else True
            )
            .join(self.entries.select("text", "id").remove(id=_BOS), on="text", how="left")
            .with_columns(pl.col("id").fill_null(_UNK))
            .select("chunk", "id", missing=pl.when(unknown).then(text), opens=unknown)
        )

    def stray(self, byte: int) -> int:
        return _UNK

    def decode(self, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
        parts = filter(None, look_up(self._spelled, ids[ids != _BOS]))
        yield next(parts, b"")[len(self._gap) :]
        yield from parts

    @cached_property
    def _spelled(self) -> pa.Array:
        return as_texts([(self._gap + text).encode() for text in self._vocabulary.token_to_id])


def _scanned(texts: pa.Array, config: ScanConfig) -> tuple[list[str], NDArray[Any], NDArray[Any]]:
    """The distinct tokens, which of them each token is, and where each text's tokens begin."""
    records = scan.scan(Batch(texts).frame(), config)
    coded = pc.dictionary_encode(records["text"].rechunk().to_arrow())
    offsets = np.searchsorted(records["document"].to_numpy(), np.arange(len(texts) + 1))
    return coded.dictionary.to_pylist(), coded.indices.to_numpy(), offsets
