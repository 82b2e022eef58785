"""Encodes much text quickly, with exactly the IDs of `tokenizers`.

Most chunks of a corpus repeat. A lasting table numbers them, only the new ones are encoded, and a
text's IDs are gathered by its chunks' numbers. New chunks go to our own kernels where the pipeline
is a common one, else to `tokenizers`.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.corpus.batches import Batch, as_texts
from vocabframe.engine import cuts
from vocabframe.engine.budget import Budget
from vocabframe.engine.chunks import cut_runs
from vocabframe.engine.forks import is_forked
from vocabframe.native import missing
from vocabframe.native.count import Mask, as_chunks
from vocabframe.native.encode import MOST, Rows, gather
from vocabframe.native.find import Finder, members
from vocabframe.native.match import code_points
from vocabframe.show.text import byte_size
from vocabframe.text.hashing import buffers
from vocabframe.tokenizer import building
from vocabframe.tokenizer.byte_bpe import NOT_NFC, byte_kernel
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.kernel import Kernel
from vocabframe.tokenizer.known import KnownChunks
from vocabframe.tokenizer.matching import split_kernel, word_kernel
from vocabframe.tokenizer.pieces import PIECE, pieces
from vocabframe.tokenizer.pretokens import PretokenTally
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

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.spec, self._chunking), {"budget": self.budget}

    def encode(self, texts: pa.Array) -> Rows:
        """For running text."""
        is_large = len(self.spec.model) > _MANY_ENTRIES
        if len(buffers(texts)[0]) < _SMALL:
            return (self._encode_any if is_large else self.spec.encode_flat)(texts.to_pylist())
        is_plain = self.finest_cut and not self.find_added(texts).any()
        cut = self.finest_cut if self.finest_cut and is_plain else self._chunking
        if cut == cuts.NOWHERE:
            return self.encode_distinct(texts)
        if self.spec.has_superwords:  # its chunks are lines, which seldom repeat
            return self._in_lines(texts, cut)
        # A large model leaves the table less room, which costs little: common chunks soon return.
        room = _LARGEST_TABLE * 2 // 5 if is_large else _LARGEST_TABLE
        room = min(2 * self.budget.size, room) if self.budget else room
        return self._known.encode(texts, cut, self.encode_distinct, room)

    def _in_lines(self, texts: pa.Array, cut: cuts.Cut) -> Rows:
        (data, edges), (lines, places) = buffers(texts), cut_runs(Batch(texts), cut)
        found = [places]
        for at in np.flatnonzero(np.diff(places) > 4 * PIECE):
            sizes = [len(piece.encode()) for piece in pieces(self.spec, lines[int(at)].as_py())]
            found.append(places[at] + np.cumsum(sizes))
        places = np.unique(np.concatenate(found)) if len(found) > 1 else places
        ids, offsets = self.encode_distinct(as_chunks(data, places))
        return ids, offsets[np.searchsorted(places, edges)]

    def encode_distinct(self, texts: pa.Array) -> Rows:
        """For texts that do not repeat."""
        ends = np.searchsorted(offsets := buffers(texts)[1], range(0, offsets[-1], _SLICE), "right")
        edges = sorted({0, *(ends - 1).tolist(), len(texts)})
        return joined(self._encode_slice(texts[start:end]) for start, end in pairwise(edges))

    @cached_property
    def kernel(self) -> Kernel | None:
        """Our own code for this pipeline, if it has any. Only making it takes Polars' threads."""
        spec = self.spec
        if missing() or is_forked() or spec.size >= MOST:
            return None
        if spec.model.type == "BPE":
            found = byte_kernel(spec)
        else:
            found = None if self.added_may_appear else word_kernel(spec) or split_kernel(spec)
        if found:
            characters = found.unsure | members(NOT_NFC) if self.added_may_appear else found.unsure
            self._unsure = Finder([*self._spellings, *found.unsure_strings], characters)
            found.encode(as_texts([b"a"]))  # which makes the tables of its split
        return found

    @cached_property
    def finest_cut(self) -> cuts.Cut | None:
        """A rule for text that holds no added token."""
        pipeline = self.spec.pipeline
        if self.added_may_appear:
            return None
        if pipeline.byte_split:
            return PretokenTally(pipeline.byte_split).chunking
        return pipeline.known_patterns.cut if pipeline.known_patterns else pipeline.cut_around_words

    @cached_property
    def _added(self) -> list[AddedToken]:
        """The tokens that are looked for in the text."""
        return [t for t in self.spec.added if not (t.special and self.spec.markers_as_text)]

    @property
    def added_may_appear(self) -> bool:
        """Whether normalising could make an added token of text that does not spell one."""
        return bool(self.spec.pipeline.normalizers) and any(t.normalized for t in self._added)

    @cached_property
    def _spellings(self) -> list[str]:
        return [self.spec.normalize(t.content) if t.normalized else t.content for t in self._added]

    @cached_property
    def find_added(self) -> Callable[[pa.Array], Mask]:
        """Tells which texts spell an added token."""
        return Finder(self._spellings).find

    def _encode_slice(self, texts: pa.Array) -> Rows:
        if not self.kernel:
            return self._by_tokenizers(texts)
        if not (unsure := self._unsure.find(texts)).any():
            return self._by_kernel(texts)
        usual, others = (texts.filter(pl.Series(mask).to_arrow()) for mask in (~unsure, unsure))
        rows = joined([self._by_kernel(usual), self._by_tokenizers(others)])
        places = np.empty(len(texts), np.uint32)
        places[np.argsort(unsure, kind="stable")] = np.arange(len(texts))
        return gather(rows, places, np.arange(len(texts) + 1))

    def _by_kernel(self, texts: pa.Array) -> Rows:
        assert self.kernel
        with self._room_for(int(np.diff(buffers(texts)[1]).max(initial=0)), _MERGING):
            return self.kernel.encode(texts)

    def _by_tokenizers(self, texts: pa.Array) -> Rows:
        listed: list[str] = texts.to_pylist()
        if np.diff(buffers(texts)[1]).max(initial=0) < 4 * PIECE:
            return self._encode_any(listed)
        parts = [list(pieces(self.spec, text)) if self.spec.cut else [text] for text in listed]
        ids, offsets = joined(map(self._long, (part for each in parts for part in each)))
        return ids, offsets[np.cumsum([0, *map(len, parts)])]

    def _long(self, text: str) -> Rows:
        with self._room_for(len(text.encode()), ENCODING):
            return self._encode_any([text])

    def _encode_any(self, texts: list[str]) -> Rows:
        """tokenizers finds the added tokens and the words. Our kernel cuts those if it can."""
        if not self.kernel or not self.kernel.encode_words:
            return self.spec.encode_flat(texts)
        found = self._splitter.tokenizer.encode_batch(texts, add_special_tokens=False)
        numbers = list(chain.from_iterable(each.ids for each in found))
        tokens = zip(numbers, chain.from_iterable(each.tokens for each in found), strict=True)
        words, firsts = (
            [word for added, word in tokens if not added],
            np.cumsum([0, *map(len, found)]),
        )
        ends = np.cumsum([0, *map(len, words)])
        ids, offsets = rows = self.kernel.encode_words((code_points("".join(words)), ends))
        if len(words) == len(numbers):
            return ids, offsets[firsts]
        added = np.array([token.id for token in self.spec.added], np.uint32)
        places = np.array(numbers, np.int64) + len(words) - 1
        places[places < len(words)] = np.arange(len(words))
        rows = joined([rows, (added, np.arange(len(added) + 1))])
        return gather(rows, places.astype(np.uint32), firsts)

    @cached_property
    def _splitter(self) -> TokenizerSpec:
        """Gives each word as an unknown token, and numbers the added tokens from 1."""
        return self.spec.with_model(building.unigram([(UNSPELLED, 0)], 0, False))

    def _room_for(self, size: int, factor: int) -> AbstractContextManager[Any]:
        if size < _SLICE:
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
