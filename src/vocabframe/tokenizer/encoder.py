"""Encodes much text quickly, with exactly the IDs of `tokenizers`.

Most chunks of a corpus repeat. A lasting table numbers them, only the new ones are encoded, and a
text's IDs are gathered by its chunks' numbers. New chunks go to our own kernels where the pipeline
is a common one, else to `tokenizers`.
"""

import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import chain, compress, pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from tokenizers import Tokenizer

from vocabframe.corpus.batches import Batch, as_texts
from vocabframe.engine import cuts
from vocabframe.engine.budget import Budget
from vocabframe.engine.chunks import cut_runs
from vocabframe.engine.forks import is_forked
from vocabframe.native.count import as_chunks
from vocabframe.native.encode import Rows, flat, gather
from vocabframe.native.find import Finder, members
from vocabframe.show.text import byte_size
from vocabframe.text.hashing import buffers
from vocabframe.tokenizer import building
from vocabframe.tokenizer.kernels import NOT_NFC, Kernel, kernel_of
from vocabframe.tokenizer.known import KnownChunks
from vocabframe.tokenizer.pieces import PIECE, pieces
from vocabframe.tokenizer.spec import UNSPELLED, TokenizerSpec

ENCODING = 200  # bytes of memory that tokenizers takes for each byte of a text
_MERGING = 40  # and our kernels
_SLICE = 2**18  # bytes that are encoded at a time
_SMALL = 16_384  # bytes below which nothing beats asking tokenizers at once
_MANY_ENTRIES = 2**16  # unless its model has more than these, and so takes a second to load
_LARGEST_TABLE = 300 * 10**6
_ALONE = threading.Lock()  # held while a very long text is encoded


class Encoder:
    """Safe to share among threads. `chunking` is a rule that holds for any text."""

    def __init__(self, spec: TokenizerSpec, chunking: cuts.Cut) -> None:
        self.spec, self._chunking = spec, chunking
        self.budget: Budget | None = None
        self._known = KnownChunks()
        added = [token for token in spec.added if not (token.special and spec.markers_as_text)]
        self._spellings = [spec.normalize(t.content) if t.normalized else t.content for t in added]
        self.find_added = Finder(self._spellings).find  # tells which texts spell an added token
        # Whether normalising could make an added token of text that does not spell one.
        self.added_may_appear = bool(spec.pipeline.normalizers) and any(t.normalized for t in added)
        self.finest_cut = None if self.added_may_appear else spec.pipeline.finest_cut

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.spec, self._chunking), {"budget": self.budget}

    def encode(self, texts: pa.Array) -> Rows:
        """For running text."""
        is_large = len(self.spec.model) > _MANY_ENTRIES
        if len(buffers(texts)[0]) < _SMALL:
            return self._encode_any(texts) if is_large else self._by_tokenizers(texts)
        is_plain = self.finest_cut and not self.find_added(texts).any()
        cut = self.finest_cut if self.finest_cut and is_plain else self._chunking
        if cut == cuts.NOWHERE:
            return self.encode_distinct(texts)
        if self.spec.has_superwords:  # its chunks are lines, which seldom repeat
            return self._in_parts(texts, cut_runs(Batch(texts), cut)[1])
        # A large model leaves the table less room, which costs little: common chunks soon return.
        room = _LARGEST_TABLE * 2 // 5 if is_large else _LARGEST_TABLE
        room = min(2 * self.budget.size, room) if self.budget else room
        return self._known.encode(texts, cut, self.encode_distinct, room)

    def encode_distinct(self, texts: pa.Array) -> Rows:
        """For texts that do not repeat."""
        return self._in_parts(texts, buffers(texts)[1])

    @cached_property
    def kernel(self) -> Kernel | None:
        """Our own code for this pipeline, if it has any. Only making it takes Polars' threads."""
        if is_forked() or (self.added_may_appear and not self.spec.byte_level):
            return None
        if found := kernel_of(self.spec):
            characters = found.unsure | members(NOT_NFC) if self.added_may_appear else found.unsure
            self._unsure = Finder([*self._spellings, *found.unsure_strings], characters)
            found.encode(as_texts([b""]))  # which makes the tables of its split
        return found

    def _in_parts(self, texts: pa.Array, places: NDArray[np.int64]) -> Rows:
        """The texts are cut at these places among their bytes, and a long part further."""
        (data, edges), further = buffers(texts), []
        for at in np.flatnonzero(np.diff(places) > 4 * PIECE) if self.spec.cut else ():
            text = str(data[places[at] : places[at + 1]].data, "utf-8")
            further += [places[at] + np.cumsum([len(p.encode()) for p in pieces(self.spec, text)])]
        places = np.unique(np.concatenate([places, *further])) if further else places
        parts, ends = as_chunks(data, places), range(0, len(data), _SLICE)
        slices = sorted({0, *(np.searchsorted(places, ends, "right") - 1).tolist(), len(parts)})
        ids, offsets = joined(self._encode_slice(parts[a:b]) for a, b in pairwise(slices))
        is_uncut = np.array_equal(places, edges)
        return ids, offsets if is_uncut else offsets[np.searchsorted(places, edges)]

    def _encode_slice(self, texts: pa.Array) -> Rows:
        if not self.kernel:
            return self._by_tokenizers(texts)
        if not (unsure := self._unsure.find(texts)).any():
            with self._room_for(texts, _MERGING):
                return self.kernel.encode(texts)
        usual, others = (texts.filter(pl.Series(mask).to_arrow()) for mask in (~unsure, unsure))
        rows = joined([self._encode_slice(usual), self._encode_any(others)])
        places = np.empty(len(texts), np.uint32)
        places[np.argsort(unsure, kind="stable")] = np.arange(len(texts))
        return gather(rows, places, np.arange(len(texts) + 1))

    def _by_tokenizers(self, texts: pa.Array) -> Rows:
        with self._room_for(texts, ENCODING):
            return flat(self.spec.encode_all(texts.to_pylist()))

    def _encode_any(self, texts: pa.Array) -> Rows:
        """tokenizers finds the added tokens and the words. Our kernel cuts those if it can."""
        if not self.kernel or not self.kernel.encode_words:
            return self._by_tokenizers(texts)
        with self._room_for(texts, ENCODING):
            found = self._splitter.encode_batch(texts.to_pylist(), add_special_tokens=False)
        numbers, firsts = flat([each.ids for each in found])
        tokens = chain.from_iterable(each.tokens for each in found)
        words = as_texts([word.encode() for word in compress(tokens, (numbers == 0).tolist())])
        rows = joined([self.kernel.encode_words(words), flat([[t.id] for t in self.spec.added])])
        places = np.where(numbers, numbers + len(words), (numbers == 0).cumsum()) - 1
        return gather(rows, places.astype(np.uint32), firsts)

    @cached_property
    def _splitter(self) -> Tokenizer:
        """Gives each word as an unknown token, and numbers the added tokens from 1."""
        return self.spec.with_model(building.unigram([(UNSPELLED, 0)], 0, False)).tokenizer

    def _room_for(self, texts: pa.Array, factor: int) -> AbstractContextManager[Any]:
        if (size := int(np.diff(buffers(texts)[1]).max(initial=0))) < _SLICE:
            return nullcontext()
        if self.budget:
            self.budget.require(size * factor, f"A run of {byte_size(size)} that cannot be cut")
        return _ALONE


def joined(parts: Iterable[Rows]) -> Rows:
    ids, lengths = [np.empty(0, np.uint32)], [np.zeros(1, np.int64)]
    for found, offsets in parts:
        ids.append(found)
        lengths.append(np.diff(offsets))
    return np.concatenate(ids), np.concatenate(lengths).cumsum()
