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
from vocabframe.corpus.sources import TABLES
from vocabframe.encoding.chats import Chats
from vocabframe.encoding.framing import Framing
from vocabframe.encoding.layouts import LAYOUTS, TYPES
from vocabframe.encoding.opening import Opened
from vocabframe.engine.budget import Budget
from vocabframe.engine.codec import Codec
from vocabframe.engine.cuts import Cut
from vocabframe.engine.threads import Advance, in_threads
from vocabframe.errors import CorpusError, Flag, Place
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
    dropped: Counter[str]  # the characters that gave no ID
    is_chat: bool
    more: bool = False  # the next batch goes on with this document, whose last part has its hash
    masks: NDArray[np.uint8] | None = None  # of chats in a table: 1 for each ID of the assistant's

    def frame(self) -> pl.DataFrame:
        """As one row, for a work folder or for Ray."""
        arrays = [each.tobytes() for each in (self.ids, self.offsets, self.hashes)]
        row = [*arrays, json.dumps([self.dropped, self.is_chat, self.more])]
        return pl.DataFrame([row], Encoding.schema, orient="row")

    @classmethod
    def of(cls, frame: pl.DataFrame, dtype: np.dtype[Any]) -> Self:
        ids, offsets, hashes, facts = frame.row(0)
        dropped, is_chat, more = json.loads(facts)
        arrays = np.frombuffer(offsets, np.int64), np.frombuffer(hashes, np.uint64)
        return cls(np.frombuffer(ids, dtype), *arrays, Counter(dropped), is_chat, more)


@dataclass(frozen=True)
class Encoding:
    """`encode` and `batches` give IDs without marks, so that no batch depends on another."""

    opened: Opened
    framing: Framing
    job: EncodeJob  # without its tokenizer and sources, since workers get it
    lengths: Counter[int] = field(default_factory=Counter)  # of the chats that were marked

    schema = pl.Schema({"ids": bytes, "offsets": bytes, "hashes": bytes, "facts": str})

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if not (layout := LAYOUTS.get(str(self.job.layout))):
            return np.dtype(np.uint32)
        return np.dtype(TYPES["uint16" if self.opened.codec.size <= 2**16 else layout.wide])

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "encode": self.framing.codec.rules,
            "eos_id": self.framing.eos_id,  # with it, a frequency scanner reads <eos> as unk
            "allow_special": self.job.allow_special,
            "width": self.dtype.itemsize,
            "hashed": bool(self.job.validation),
            "chat": [self.job.chat, self._chats.settings],
        }

    @cached_property
    def budget(self) -> Budget:
        return Budget.of(self.job)

    def describe(self) -> dict[str, Any]:
        """Call it once the documents have their marks."""
        found: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "layout": self.job.layout,
            "bos_id": next(iter(self.framing.opening), None),
            "eos_id": self.framing.eos_id,
            "allow_special": self.framing.allow_special,
            "marks_added": sorted(self.framing.added),
            "vocabulary_size": self.opened.codec.size,
            "vocabulary_id": self.opened.vocabulary_id,
        }
        if self.lengths:  # what helps to choose `max_length`
            lengths, chats = zip(*self.lengths.items(), strict=True)
            marks = np.quantile(lengths, [0.5, 0.95, 1], weights=chats, method="inverted_cdf")
            found["lengths"] = dict(zip(("median", "p95", "longest"), marks.tolist(), strict=True))
        return found

    def batches(self, corpus: Corpus, advance: Advance) -> Iterator[IdBatch]:
        def encode(batch: Batch) -> tuple[pa.Array, IdBatch]:
            place = partial(_place, corpus, self._cut, batch.first)
            found = self.encode(batch.texts, batch.is_chat, place)
            return batch.texts, replace(found, more=batch.more)

        corpus.chat, digest = self.job.chat or True, hashlib.sha256()
        read = corpus.batches(self._cut, advance)
        for texts, batch in in_threads(encode, read, self.budget.threads):
            if self.job.validation:
                (data, offsets), found = buffers(texts), []
                for start, end in itertools.pairwise(offsets.tolist()):
                    digest.update(data.data[start:end])
                    found.append(digest.digest())
                    digest = digest if batch.more else hashlib.sha256()
                batch.hashes[:] = np.frombuffer(b"".join(found), ">u8")[::4]
            yield batch

    def frames(self, corpus: Corpus, advance: Advance) -> Iterator[pl.DataFrame]:
        return map(IdBatch.frame, self.batches(corpus, advance))

    @cached_property
    def _codec(self) -> Codec:
        """Once in each process that encodes."""
        self.framing.codec.keep_within(self.budget)
        return self.framing.codec

    @cached_property
    def _chats(self) -> Chats:
        return Chats(self.opened, bool(self.job.allow_special), self.job.layout == "parquet")

    @cached_property
    def _markers(self) -> list[str]:
        """Those that stop the run: a rendered chat means them, and a web page does not."""
        if self.job.allow_special is None and isinstance(self._codec, TokenizerCodec):
            return [token.content for token in self._codec.spec.added if token.special]
        return []

    @cached_property
    def _cut(self) -> Cut | None:
        """Where a long document is parted. A marker would not be found across two parts."""
        cut, spellings = self._codec.cut, (text.encode() for text in self._markers)
        is_spared = cut and not any(cut.starts(np.frombuffer(s, np.uint8)).any() for s in spellings)
        return cut if is_spared else None

    def encode(self, texts: pa.Array, is_chat: bool, place: Callable[[int], Place]) -> IdBatch:
        """`place` tells where a text stands, for an error."""
        masks = None
        if is_chat:
            (ids, offsets), masks, texts = self._chats.encode(texts, place)
        elif self._markers and (rows := pl.Series(texts).str.contains_any(self._markers)).any():
            text = texts[row := rows.arg_true()[0]].as_py()
            marker = min((each for each in self._markers if each in text), key=text.index)
            raise CorpusError(
                f"{place(row)}: the text spells the marker {quote(marker)}. Pass "
                f"{Flag('allow_special', True)} if it stands for that token, as in a rendered "
                f"chat, or {Flag('allow_special', False)} to encode it as text."
            )
        else:
            ids, offsets = self._codec.encode(texts)
        ids, hashes = ids.astype(self.dtype, copy=False), np.zeros(len(texts), np.uint64)
        return IdBatch(ids, offsets, hashes, self._codec.dropped(texts), is_chat, masks=masks)

    def marked(self, batches: Iterable[IdBatch]) -> Iterator[IdBatch]:
        last = None
        for batch in batches:
            framing, bare = self.framing, (batch.ids, batch.offsets)
            framing.dropped.update(batch.dropped)
            if batch.is_chat:  # which gets only the marks that were asked for
                opening = framing.opening if self.job.bos else ()
                closing = () if framing.eos_id is None else (framing.eos_id,)
                framing = replace(framing, opening=opening, closing=closing, allow_special=True)
            ids, offsets = framing.marked(bare, last=last, more=batch.more)
            self.lengths.update(np.diff(offsets).tolist() if batch.is_chat else ())
            yield replace(batch, ids=ids, offsets=offsets)
            last = framing.last_id(bare, last) if batch.more else None


def _place(corpus: Corpus, cut: Cut | None, first: int, row: int) -> Place:
    """Where a batch's row stands, from the number of its first. The file is read again for it."""
    at, number = 0, first + row
    while at + 1 < len(corpus.records) and number >= corpus.records[at].texts:
        at, number = at + 1, number - corpus.records[at].texts
    if corpus.size is not None:
        for batch in replace(corpus, sources=[corpus.sources[at]], carried=()).batches(cut):
            if batch.lines is not None and number < batch.first + len(batch.texts):
                unit = "row" if corpus.sources[at].format(corpus.config) in TABLES else "line"
                return Place(corpus.records[at].path, int(batch.lines[number - batch.first]), unit)
    return Place(corpus.records[at].path, number + 1, "document")
