"""A corpus as batches of IDs, in its order: the task that encoding gives the engine."""

import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.corpus import Batch, Corpus
from vocabframe.encoding.framing import Framing
from vocabframe.engine.budget import Budget
from vocabframe.engine.codec import Codec
from vocabframe.engine.threads import Advance, in_threads
from vocabframe.text.hashing import buffers


@dataclass(frozen=True)
class IdBatch:
    """Whole documents, or a single part of a long one."""

    ids: NDArray[Any]
    offsets: NDArray[np.int64]
    hashes: NDArray[np.uint64]  # the first 8 bytes of each document's SHA-256, if they are wanted
    more: bool  # the next batch goes on with this document, whose last part has its hash
    dropped: Counter[str]  # the characters that gave no ID

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({"ids": as_rows(self.ids, self.offsets), "hash": self.hashes}).select(
            pl.all(),
            more=self.more,
            dropped=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(json.dumps(self.dropped))),
        )

    @classmethod
    def of(cls, frame: pl.DataFrame, dtype: np.dtype[Any]) -> Self:
        dropped = Counter[str](json.loads(frame["dropped"][0] or "{}"))
        ids, offsets = from_rows(frame["ids"], dtype)
        return cls(ids, offsets, frame["hash"].to_numpy(), frame["more"][0], dropped)


def as_rows(ids: NDArray[Any], offsets: NDArray[np.int64]) -> pl.Series:
    """The bytes of each document's IDs, which Polars and Parquet move faster than lists."""
    parts = [None, pa.py_buffer(offsets * ids.itemsize), pa.py_buffer(ids)]
    return pl.Series(pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, parts))


def from_rows(rows: pl.Series, dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    data, offsets = buffers(rows.rechunk().to_arrow())
    return data.view(dtype), offsets // dtype.itemsize


@dataclass(frozen=True)
class Encoding:
    """The IDs have no marks yet, so that no batch depends on another."""

    codec: Codec
    dtype: np.dtype[Any]
    is_hashed: bool
    settings: Mapping[str, Any]
    budget: Budget

    cut = None
    in_order = True
    schema = pl.Schema(
        {"ids": pl.Binary, "hash": pl.UInt64, "more": pl.Boolean, "dropped": pl.String}
    )

    @classmethod
    def of(cls, framing: Framing, dtype: np.dtype[Any], is_hashed: bool, budget: Budget) -> Self:
        settings = {
            "encode": framing.codec.rules,
            "eos_id": framing.eos_id,  # with it, a frequency scanner reads <eos> as unk
            "allow_special": framing.allow_special,
            "width": dtype.itemsize,
            "hashed": is_hashed,
        }
        return cls(framing.codec, dtype, is_hashed, settings, budget)

    def batches(self, corpus: Corpus, advance: Advance) -> Iterator[IdBatch]:
        texts = self._with_digests(corpus.batches(self._bounded.cut, advance))
        return in_threads(self._encode, texts, self.budget.threads)

    def frames(self, corpus: Corpus, advance: Advance) -> Iterator[pl.DataFrame]:
        return map(IdBatch.frame, self.batches(corpus, advance))

    @cached_property
    def _bounded(self) -> Codec:
        """Once in each process that encodes."""
        self.codec.keep_within(self.budget)
        return self.codec

    def _with_digests(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, bytes | None]]:
        """Parts must be hashed in order. Whole documents are left to the threads."""
        digest = None
        for batch in batches:
            if self.is_hashed and (digest or batch.more):
                digest = digest or hashlib.sha256()
                digest.update(buffers(batch.texts)[0].data)
            yield batch, digest.digest() if digest else None
            digest = digest if batch.more else None

    def _encode(self, item: tuple[Batch, bytes | None]) -> IdBatch:
        batch, digest = item
        ids, offsets = self.codec.encode(batch.texts)
        hashes = np.zeros(len(batch.texts), np.uint64)
        if self.is_hashed:
            hashes[:] = np.frombuffer(digest or _digests(batch.texts), ">u8")[::4]
        dropped = self.codec.dropped(batch.texts)
        return IdBatch(ids.astype(self.dtype, copy=False), offsets, hashes, batch.more, dropped)


def _digests(texts: pa.Array) -> bytes:
    data, offsets = buffers(texts)
    view, spans = data.data, itertools.pairwise(offsets.tolist())
    return b"".join([hashlib.sha256(view[start:end]).digest() for start, end in spans])


def with_marks(batches: Iterable[IdBatch], framing: Framing) -> Iterator[IdBatch]:
    last = None
    for batch in batches:
        framing.dropped.update(batch.dropped)
        ids, offsets = framing.marked((batch.ids, batch.offsets), last=last, more=batch.more)
        last = framing.last_id((batch.ids, batch.offsets), last) if batch.more else None
        yield replace(batch, ids=ids, offsets=offsets)
