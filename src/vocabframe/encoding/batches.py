"""A corpus as batches of IDs, in its order: the task that encoding gives the engine."""

import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.corpus import Batch, Corpus
from vocabframe.corpus.batches import as_texts
from vocabframe.corpus.sources import TABLES
from vocabframe.encoding.chats import Chats
from vocabframe.encoding.framing import Framing
from vocabframe.encoding.layouts import LAYOUTS, TYPES
from vocabframe.encoding.opening import Opened
from vocabframe.engine.budget import Budget
from vocabframe.engine.codec import Codec
from vocabframe.engine.cuts import Cut
from vocabframe.engine.threads import Advance, in_threads
from vocabframe.errors import ConfigError, CorpusError, Flag, Place
from vocabframe.settings import FORMAT_VERSION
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
    is_chat: bool
    masks: NDArray[np.uint8] | None = None  # of chats in a table: 1 for each ID of the assistant's

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({"ids": as_rows(self.ids, self.offsets), "hash": self.hashes}).select(
            pl.all(),
            more=self.more,
            is_chat=self.is_chat,
            dropped=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(json.dumps(self.dropped))),
        )

    @classmethod
    def of(cls, frame: pl.DataFrame, dtype: np.dtype[Any]) -> Self:
        dropped = Counter[str](json.loads(frame["dropped"][0] or "{}"))
        ids, offsets = from_rows(frame["ids"], dtype)
        more, is_chat = frame["more"][0], frame["is_chat"][0]
        return cls(ids, offsets, frame["hash"].to_numpy(), more, dropped, is_chat)


def as_rows(ids: NDArray[Any], offsets: NDArray[np.int64]) -> pl.Series:
    """The bytes of each document's IDs, which Polars and Parquet move faster than lists."""
    parts = [None, pa.py_buffer(offsets * ids.itemsize), pa.py_buffer(ids)]
    return pl.Series(pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, parts))


def from_rows(rows: pl.Series, dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    data, offsets = buffers(rows.rechunk().to_arrow())
    return data.view(dtype), offsets // dtype.itemsize


@dataclass(frozen=True)
class Encoding:
    """`encode` and `batches` give IDs without marks, so that no batch depends on another."""

    opened: Opened
    framing: Framing
    chats: Chats | None  # None without a template
    dtype: np.dtype[Any]
    job: EncodeJob  # without its tokenizer and sources, since workers get it
    lengths: Counter[int] = field(default_factory=Counter)  # of the chats that were marked

    cut = None
    in_order = True
    schema = pl.Schema(
        {"ids": pl.Binary, "hash": pl.UInt64, "more": bool, "is_chat": bool, "dropped": str}
    )

    @classmethod
    def of(cls, opened: Opened, framing: Framing, job: EncodeJob) -> Self:
        layout = LAYOUTS.get(str(job.layout))
        name = "uint32" if not layout else "uint16" if opened.codec.size <= 2**16 else layout.wide
        options = job.replace(vocabulary=None, source=None)
        return cls(opened, framing, Chats.of(opened, job), np.dtype(TYPES[name]), options)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "encode": self.framing.codec.rules,
            "eos_id": self.framing.eos_id,  # with it, a frequency scanner reads <eos> as unk
            "allow_special": self.job.allow_special,
            "width": self.dtype.itemsize,
            "hashed": bool(self.job.validation),
            "chat": [self.job.chat, self.chats and (self.chats.templates, self.chats.tokens)],
        }

    @cached_property
    def budget(self) -> Budget:
        return Budget.of(self.job)

    def describe(self) -> dict[str, Any]:
        """Call it once the documents have their marks."""
        return {
            "format_version": FORMAT_VERSION,
            "layout": self.job.layout,
            "bos_id": next(iter(self.framing.opening), None),
            "eos_id": self.framing.eos_id,
            "allow_special": self.framing.allow_special,
            "marks_added": sorted(self.framing.added),
            "vocabulary_size": self.opened.codec.size,
            "vocabulary_id": self.opened.vocabulary_id,
        }

    def batches(self, corpus: Corpus, advance: Advance) -> Iterator[IdBatch]:
        corpus.chat = self.job.chat or True
        texts = self._linked(corpus.batches(self._codec.cut, advance))
        return in_threads(partial(self._encode, corpus), texts, self.budget.threads)

    def frames(self, corpus: Corpus, advance: Advance) -> Iterator[pl.DataFrame]:
        return map(IdBatch.frame, self.batches(corpus, advance))

    @cached_property
    def _codec(self) -> Codec:
        """Once in each process that encodes."""
        self.framing.codec.keep_within(self.budget)
        return self.framing.codec

    @cached_property
    def _markers(self) -> list[str]:
        """The spellings that stop the run."""
        if self.job.allow_special is None and isinstance(self._codec, TokenizerCodec):
            return [token.content for token in self._codec.spec.added if token.special]
        return []

    def encode(self, texts: pa.Array, is_chat: bool, place: Callable[[int], Place]) -> IdBatch:
        """`place` tells where a text stands, for an error."""
        masks = None
        if not is_chat:
            self._refuse_markers(texts, place)
            ids, offsets = self._codec.encode(texts)
        elif self.chats:
            is_masked = self.job.layout == "parquet"
            (ids, offsets), masks, texts = self.chats.encode(texts, place, is_masked)
        else:
            raise ConfigError(
                f"{place(0)} is a chat, and this tokenizer has no chat template. Give a chat "
                "model's tokenizer, or put a chat_template.jinja in this one's folder."
            )
        ids, hashes = ids.astype(self.dtype, copy=False), np.zeros(len(texts), np.uint64)
        return IdBatch(ids, offsets, hashes, False, self._codec.dropped(texts), is_chat, masks)

    def marked(self, batch: IdBatch, last: int | None = None) -> IdBatch:
        """A chat gets only the marks that were asked for."""
        framing = self.framing
        framing.dropped.update(batch.dropped)
        if batch.is_chat:
            opening = framing.opening if self.job.bos else ()
            closing = () if framing.eos_id is None else (framing.eos_id,)
            framing = replace(framing, opening=opening, closing=closing, allow_special=True)
        ids, offsets = framing.marked((batch.ids, batch.offsets), last=last, more=batch.more)
        self.lengths.update(np.diff(offsets).tolist() if batch.is_chat else ())
        return replace(batch, ids=ids, offsets=offsets)

    def with_marks(self, batches: Iterable[IdBatch]) -> Iterator[IdBatch]:
        last = None
        for batch in batches:
            yield self.marked(batch, last)
            last = self.framing.last_id((batch.ids, batch.offsets), last) if batch.more else None

    def _refuse_markers(self, texts: pa.Array, place: Callable[[int], Place]) -> None:
        """A rendered chat means its markers, and a web page does not. Only the user can tell."""
        markers = self._markers
        if markers and len(rows := pl.Series(texts).str.contains_any(markers).arg_true()):
            found = texts[rows[0]].as_py()
            marker = min((each for each in markers if each in found), key=found.index)
            raise CorpusError(
                f"{place(rows[0])}: the text spells the marker {quote(marker)}. Pass "
                f"{Flag('allow_special', True)} if it stands for that token, as in a rendered "
                f"chat, or {Flag('allow_special', False)} to encode it as text."
            )

    def _linked(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, bytes | None, bytes]]:
        """A part of a long document comes with the hash so far, and the text around its start."""
        digest, tail = None, b""
        reach = max((len(marker.encode()) for marker in self._markers), default=1)
        for batch in batches:
            data = buffers(batch.texts)[0]
            if self.job.validation and (digest or batch.more):
                digest = digest or hashlib.sha256()
                digest.update(data.data)
            yield batch, digest.digest() if digest else None, tail and tail + data[:reach].tobytes()
            tail = (tail + data[-reach:].tobytes())[-reach:] if batch.more else b""
            digest = digest if batch.more else None

    def _encode(self, corpus: Corpus, item: tuple[Batch, bytes | None, bytes]) -> IdBatch:
        batch, digest, seam = item

        def place(row: int) -> Place:
            return _place(corpus, self._codec.cut, batch.first + row)

        if seam:
            self._refuse_markers(as_texts([seam.decode(errors="ignore").encode()]), place)
        found = self.encode(batch.texts, batch.is_chat, place)
        if self.job.validation:
            found.hashes[:] = np.frombuffer(digest or _digests(batch.texts), ">u8")[::4]
        return replace(found, more=batch.more)


def _place(corpus: Corpus, cut: Cut | None, number: int) -> Place:
    """Where the corpus's document of this number stands. Its file is read again for the line."""
    at = 0
    while at + 1 < len(corpus.records) and number >= corpus.records[at].texts:
        at, number = at + 1, number - corpus.records[at].texts
    if corpus.size is not None:
        for batch in replace(corpus, sources=[corpus.sources[at]], carried=()).batches(cut):
            if batch.lines is not None and number < batch.first + len(batch.texts):
                unit = "row" if corpus.sources[at].format(corpus.config) in TABLES else "line"
                return Place(corpus.records[at].path, int(batch.lines[number - batch.first]), unit)
    return Place(corpus.records[at].path, number + 1, "document")


def _digests(texts: pa.Array) -> bytes:
    data, offsets = buffers(texts)
    view, spans = data.data, itertools.pairwise(offsets.tolist())
    return b"".join([hashlib.sha256(view[start:end]).digest() for start, end in spans])
