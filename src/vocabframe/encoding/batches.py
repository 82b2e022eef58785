"""A corpus as batches of IDs, in its order: the task that encoding gives the engine."""

import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.corpus import Batch, Corpus
from vocabframe.corpus.batches import as_texts
from vocabframe.encoding.framing import Framing
from vocabframe.engine.budget import Budget
from vocabframe.engine.codec import Codec
from vocabframe.engine.threads import Advance, in_threads
from vocabframe.errors import CorpusError, Flag, Place
from vocabframe.settings.coding import EncodeJob
from vocabframe.show.text import quote
from vocabframe.text.hashing import buffers
from vocabframe.tokenizer.codec import TokenizerCodec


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
    markers: list[str]  # spellings that stop the run
    settings: Mapping[str, Any]
    budget: Budget

    cut = None
    in_order = True
    schema = pl.Schema(
        {"ids": pl.Binary, "hash": pl.UInt64, "more": pl.Boolean, "dropped": pl.String}
    )

    @classmethod
    def of(cls, framing: Framing, dtype: np.dtype[Any], job: EncodeJob) -> Self:
        codec, markers = framing.codec, list[str]()
        if job.allow_special is None and isinstance(codec, TokenizerCodec):
            markers = [token.content for token in codec.spec.added if token.special]
        settings = {
            "encode": codec.rules,
            "eos_id": framing.eos_id,  # with it, a frequency scanner reads <eos> as unk
            "allow_special": job.allow_special,
            "width": dtype.itemsize,
            "hashed": bool(job.validation),
        }
        return cls(codec, dtype, bool(job.validation), markers, settings, Budget.of(job))

    def batches(self, corpus: Corpus, advance: Advance) -> Iterator[IdBatch]:
        texts = self._linked(corpus.batches(self._bounded.cut, advance))
        return in_threads(partial(self._encode, corpus), texts, self.budget.threads)

    def frames(self, corpus: Corpus, advance: Advance) -> Iterator[pl.DataFrame]:
        return map(IdBatch.frame, self.batches(corpus, advance))

    @cached_property
    def _bounded(self) -> Codec:
        """Once in each process that encodes."""
        self.codec.keep_within(self.budget)
        return self.codec

    def refuse_markers(self, texts: pa.Array, place: Callable[[int], Place]) -> None:
        """A rendered chat means its markers, and a web page does not. Only the user can tell."""
        if self.markers and len(rows := pl.Series(texts).str.contains_any(self.markers).arg_true()):
            found = texts[rows[0]].as_py()
            marker = min((each for each in self.markers if each in found), key=found.index)
            raise CorpusError(
                f"{place(rows[0])}: the text spells the marker {quote(marker)}. Pass "
                f"{Flag('allow_special', True)} if it stands for that token, as in a rendered "
                f"chat, or {Flag('allow_special', False)} to encode it as text."
            )

    def _linked(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, bytes | None, bytes]]:
        """A part of a long document comes with the hash so far, and the text around its start."""
        digest, tail = None, b""
        reach = max((len(marker.encode()) for marker in self.markers), default=1)
        for batch in batches:
            data = buffers(batch.texts)[0]
            if self.is_hashed and (digest or batch.more):
                digest = digest or hashlib.sha256()
                digest.update(data.data)
            yield batch, digest.digest() if digest else None, tail and tail + data[:reach].tobytes()
            tail = (tail + data[-reach:].tobytes())[-reach:] if batch.more else b""
            digest = digest if batch.more else None

    def _encode(self, corpus: Corpus, item: tuple[Batch, bytes | None, bytes]) -> IdBatch:
        batch, digest, seam = item
        for texts in (as_texts([seam.decode(errors="ignore").encode()]), batch.texts):
            self.refuse_markers(texts, lambda row: _place(corpus, batch.first + row))
        ids, offsets = self.codec.encode(batch.texts)
        hashes = np.zeros(len(batch.texts), np.uint64)
        if self.is_hashed:
            hashes[:] = np.frombuffer(digest or _digests(batch.texts), ">u8")[::4]
        dropped = self.codec.dropped(batch.texts)
        return IdBatch(ids.astype(self.dtype, copy=False), offsets, hashes, batch.more, dropped)


def _place(corpus: Corpus, number: int) -> Place:
    """Where the corpus's document of this number stands."""
    for record in corpus.records:
        if number < record.texts or record is corpus.records[-1]:
            break
        number -= record.texts
    return Place(record.path, number + 1, "document")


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
