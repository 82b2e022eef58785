"""Text to IDs and back. `encode` and `audit` both go through a codec, and so agree."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe import scan
from vocabframe.config import ScanConfig
from vocabframe.engine.cuts import Cut
from vocabframe.hashing import buffers
from vocabframe.scripts import scripts_of

Ids = NDArray[np.uint32]
Encoded = tuple[Ids, NDArray[np.int64]]  # the IDs of several texts, and where each text's begin

PARTIAL = "partial"  # the kind and script of an entry that is only a part of a character
_SLICE = 1 << 20  # IDs decoded at a time


class Codec(ABC):
    """It is made, and it encodes and decodes, without Polars' threads, which a fork loses."""

    cut: Cut | None  # where a long text may be parted without changing its IDs
    chunking: Cut  # the finest such rule
    opening: tuple[int, ...]  # BOS; the marks around a document, which decoding drops
    closing: tuple[int, ...] = ()
    unk_id: int | None = None
    byte_ids: frozenset[int] = frozenset()  # the entries of one byte, which spell any text
    is_lossless = False  # whether decoding gives back every byte

    @property
    @abstractmethod
    def entries(self) -> pl.DataFrame:
        """(id, text, reserved, decoded, kind, script) and perhaps more."""

    @abstractmethod
    def encode(self, texts: pa.Array) -> Encoded:
        """The IDs of a large_string array, without marks. The offsets end with their number."""

    @abstractmethod
    def tokens(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """(chunk, text) to a row for each token, in any order: (chunk, id, missing, opens).

        `missing` is the text behind an unk, or the character of which a token is only a part.
        `opens` is true for one token of each such occurrence.
        """

    @abstractmethod
    def stray(self, byte: int) -> int:
        """The ID for a byte that is not UTF-8."""

    @abstractmethod
    def decode(self, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
        """The text of IDs that are in range, in parts."""


def look_up(table: pa.Array, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
    for start in range(0, len(ids), _SLICE):
        yield buffers(table.take(ids[start : start + _SLICE]))[0].tobytes()


def kinds_of(texts: pl.Series) -> pl.Series:
    """The kind that the default scanner would give each text."""
    return texts.to_frame("text").select(kind=scan.kind(ScanConfig())).to_series()


def describe(entries: pl.DataFrame, decoded: pl.Series) -> pl.DataFrame:
    """Entries with their `decoded` text, and a `kind` and `script` for each ordinary one."""
    ordinary = ~pl.col("reserved")
    kind = pl.when(decoded.is_null()).then(pl.lit(PARTIAL)).otherwise(kinds_of(decoded))
    return entries.with_columns(
        decoded=decoded,
        kind=pl.when(ordinary).then(pl.coalesce("kind", kind)),
        script=pl.when(ordinary).then(scripts_of(decoded).fill_null(PARTIAL)),
    )
