"""Encodes much text quickly, with exactly the IDs of `tokenizers`.

Most chunks of a corpus repeat. A lasting table numbers them, only the new ones are encoded, and a
text's IDs are gathered by its chunks' numbers. New chunks go to our own kernels where the pipeline
is a common one, else to gigatoken if that will do, else to `tokenizers`.
"""

import importlib
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vocabframe.corpus.batches import Batch, as_texts
from vocabframe.engine import cuts
from vocabframe.engine.budget import Budget
from vocabframe.engine.chunks import cut_runs
from vocabframe.engine.forks import is_forked
from vocabframe.errors import notify
from vocabframe.native import kernel
from vocabframe.native.count import as_chunks
from vocabframe.native.encode import MOST, NONE, Ids, Merges, Rows, gather
from vocabframe.scan import INERT
from vocabframe.show.text import byte_size
from vocabframe.text.hashing import buffers
from vocabframe.tokenizer.known import KnownChunks
from vocabframe.tokenizer.matching import SplitMatching, WordMatching
from vocabframe.tokenizer.pieces import PIECE, pieces
from vocabframe.tokenizer.pipeline import (
    UNSETTLED,
    byte_split,
    cut_around_words,
    phrase_split,
    steps,
)
from vocabframe.tokenizer.pretokens import PretokenTally, pretokens
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER
from vocabframe.tokenizer.splits import Split
from vocabframe.tokenizer.superwords import TwoStages

ENCODING = 200  # bytes of memory that tokenizers takes for each byte of a text
_MERGING = 40  # and our kernels
_SLICE = 2**18  # bytes that are encoded at a time
_SMALL = 16_384  # bytes below which nothing beats asking tokenizers at once
_LARGEST_TABLE = 300 * 10**6
_ALONE = threading.Lock()  # held while a very long text is encoded
# Of the first batch, 64 kB are checked; of every later one (2 MB), 4 kB.
_WINDOW, _FIRST_WINDOWS, _LATER_WINDOWS = 512, 128, 8
# An encoder serves one thread at a time and has a cache of its own. Four keep up with the reader.
_MOST_ENCODERS = 4
_MOST_DOUBTFUL = 2**18  # bytes; more are left to the caller, who gives them to tokenizers in slices


class Encoder:
    """Safe to share among threads. `chunking` is a rule that holds for any text."""

    def __init__(self, spec: TokenizerSpec, chunking: cuts.Cut, gigatoken: bool = True) -> None:
        self.spec, self._chunking = spec, chunking
        self.budget: Budget | None = None
        self.gigatoken = Gigatoken(spec) if gigatoken else None
        self._known = KnownChunks()

    def __reduce__(self) -> tuple[Any, ...]:
        made = self.spec, self._chunking, self.gigatoken is not None
        return Encoder, made, {"budget": self.budget}

    def encode(self, texts: pa.Array) -> Rows:
        """For running text."""
        if len(buffers(texts)[0]) < _SMALL:
            return self.spec.encode_flat(texts.to_pylist())
        is_plain = self.finest and not is_forked() and not self.hold_added(texts).any()
        cut = self.finest if self.finest and is_plain else self._chunking
        if cut == cuts.NOWHERE:
            return self.encode_distinct(texts)
        if self.spec.has_superwords:  # its chunks are lines, which seldom repeat
            return self._in_lines(texts, cut)
        room = min(2 * self.budget.size, _LARGEST_TABLE) if self.budget else _LARGEST_TABLE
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
    def has_kernel(self) -> bool:
        return self._quick is not None

    @cached_property
    def _quick(self) -> "_ByteBpe | WordMatching | SplitMatching | None":
        if self.added_may_appear:
            return None
        if self.spec.model_type != "BPE":
            if not kernel("match"):
                return None
            return WordMatching.of(self.spec) or SplitMatching.of(self.spec)
        split = byte_split(self.spec.document) or phrase_split(self.spec.document)
        return _ByteBpe.of(self.spec, split) if split and kernel("encode") else None

    @cached_property
    def finest(self) -> cuts.Cut | None:
        """A rule for text that holds no added token."""
        if self.added_may_appear:
            return None
        if split := byte_split(self.spec.document):
            return PretokenTally(split).chunking
        return cut_around_words(self.spec.document)

    @cached_property
    def _added(self) -> list[Any]:
        """The tokens that are looked for in the text."""
        tokenizer = self.spec.tokenizer
        added = tokenizer.get_added_tokens_decoder().values()
        return [each for each in added if not (each.special and tokenizer.encode_special_tokens)]

    @property
    def added_may_appear(self) -> bool:
        """Whether normalising could make an added token of text that does not spell one."""
        normalizes = steps(self.spec.document.get("normalizer"))
        return bool(normalizes) and any(token.normalized for token in self._added)

    def hold_added(self, texts: pa.Array) -> NDArray[np.bool_]:
        if not self._added:
            return np.zeros(len(texts), np.bool_)
        spellings = [token.content for token in self._added]
        return pl.Series(texts).str.contains_any(spellings).to_numpy()

    def _encode_slice(self, texts: pa.Array) -> Rows:
        if (size := len(buffers(texts)[0])) < _SMALL // 8 or is_forked():
            return self._by_tokenizers(texts)
        if quick := self._quick:
            doubtful = self.hold_added(texts) | quick.doubts(texts)
            return _either(texts, doubtful, self._by_kernel, self._by_tokenizers)
        # gigatoken knows no way to take a marker's spelling as text.
        if self.gigatoken and self.spec.byte_level and self.spec.cut and size > 4 * _SMALL:
            markers = [self.spec.id_to_token[id] for id in self.spec.special_ids]
            is_unsafe = self.spec.tokenizer.encode_special_tokens and markers
            if not (is_unsafe and pl.Series(texts).str.contains_any(markers).any()):
                return self.gigatoken.encode(texts) or self._by_tokenizers(texts)
        return self._by_tokenizers(texts)

    def _by_kernel(self, texts: pa.Array) -> Rows:
        assert self._quick
        with self._room_for(int(np.diff(buffers(texts)[1]).max(initial=0)), _MERGING):
            return self._quick.encode(texts)

    def _by_tokenizers(self, texts: pa.Array) -> Rows:
        listed: list[str] = texts.to_pylist()
        if np.diff(buffers(texts)[1]).max(initial=0) < 4 * PIECE:
            return self.spec.encode_flat(listed)
        parts = [list(pieces(self.spec, text)) if self.spec.cut else [text] for text in listed]
        ids, offsets = joined(map(self._long, (part for each in parts for part in each)))
        return ids, offsets[np.cumsum([0, *map(len, parts)])]

    def _long(self, text: str) -> Rows:
        with self._room_for(len(text.encode()), ENCODING):
            return self.spec.encode_flat([text])

    def _room_for(self, size: int, factor: int) -> AbstractContextManager[Any]:
        if size < _SLICE:
            return nullcontext()
        if self.budget:
            self.budget.require(size * factor, f"A run of {byte_size(size)} that cannot be cut")
        return _ALONE


class _ByteBpe:
    """A known split rule and then a byte-level BPE, as `pipeline.byte_split` finds them."""

    def __init__(self, spec: TokenizerSpec, split: Split) -> None:
        model = spec.document["model"]
        self._split, self._normalizes = split, bool(steps(spec.document.get("normalizer")))
        ids = model["vocab"]
        pairs = model["merges"]
        if pairs and isinstance(pairs[0], str):  # the older form, which may have a heading
            pairs = [pair.split(" ") for pair in pairs if not pair.startswith("#version")]
        columns = map(itemgetter(0), pairs), map(itemgetter(1), pairs), map("".join, pairs)
        merges = np.column_stack([np.fromiter(map(ids.get, each), np.uint32) for each in columns])
        of_byte = sorted((byte, ids[character]) for character, byte in BYTE_OF_CHARACTER.items())
        kind = TwoStages if spec.has_superwords else Merges
        self._merges = kind(np.array([id for _, id in of_byte], np.uint32), merges)
        self._whole: tuple[pa.Array, Ids] | None = None  # words that are a token skip the merges
        if model.get("ignore_merges"):
            tokens = [token for token in ids if BYTE_OF_CHARACTER.keys() >= set(token)]
            spelled = as_texts([bytes(map(BYTE_OF_CHARACTER.__getitem__, t)) for t in tokens])
            found = np.array([*map(ids.get, tokens), NONE], np.uint32)
            self._whole = spelled.view(pa.large_binary()), found

    @classmethod
    def of(cls, spec: TokenizerSpec, split: Split) -> Self | None:
        ids, merges = spec.document["model"]["vocab"], spec.document["model"]["merges"]
        fits = ids.keys() >= BYTE_OF_CHARACTER.keys() and max(*ids.values(), len(merges)) < MOST
        return cls(spec, split) if fits and not (spec.prefix or spec.suffix) else None

    def doubts(self, texts: pa.Array) -> NDArray[np.bool_]:
        """The texts that `tokenizers` might split in another way, or would normalise."""
        unsure = rf"[^{INERT}\r]|{UNSETTLED}" if self._normalizes else UNSETTLED
        return pl.Series(texts).str.contains(unsure).to_numpy()

    def encode(self, texts: pa.Array) -> Rows:
        words, firsts = pretokens(texts, self._split)
        if self._whole and isinstance(self._merges, Merges):
            tokens, ids = self._whole
            places = pc.index_in(words.view(pa.large_binary()), value_set=tokens)
            whole = ids[pl.Series(places).fill_null(len(tokens)).to_numpy()]
            ids, offsets = self._merges.apply(words, whole)
        else:
            ids, offsets = self._merges.apply(words)
        return ids, offsets[firsts]


def joined(parts: Iterable[Rows]) -> Rows:
    ids, lengths = [np.empty(0, np.uint32)], [np.zeros(1, np.int64)]
    for found, offsets in parts:
        ids.append(found)
        lengths.append(np.diff(offsets))
    return np.concatenate(ids), np.concatenate(lengths).cumsum()


def _either(
    texts: pa.Array,
    doubtful: NDArray[np.bool_],
    quick: Callable[[pa.Array], Rows],
    sure: Callable[[pa.Array], Rows],
) -> Rows:
    if not doubtful.any():
        return quick(texts)
    column = pl.Series(texts)
    parts = (column.filter(~doubtful).to_arrow(), column.filter(doubtful).to_arrow())
    places = np.empty(len(texts), np.uint32)
    places[np.argsort(doubtful, kind="stable")] = np.arange(len(texts))
    return gather(joined([quick(parts[0]), sure(parts[1])]), places, np.arange(len(texts) + 1))


class Gigatoken:
    """gigatoken, if it is installed and takes the tokenizer. Safe to share among threads."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self._spec = spec
        self._usable = spec.model_type == "BPE" and spec.byte_level
        self._has_passed = False
        self._idle: list[Any] = []
        self._places = threading.Semaphore(_MOST_ENCODERS)
        self._lock = threading.Lock()

    def encode(self, texts: pa.Array) -> Rows | None:
        """None if `tokenizers` has to do the work."""
        data, edges = buffers(texts)
        if not len(data) or not self._usable:
            return None
        if data.max() < 0x80 or not _unsettled(texts).any():
            return self._by_gigatoken(texts)
        # Cut as finely as the pipeline allows, so that tokenizers gets only the doubtful words.
        chunks, places = cut_runs(Batch(texts), self._spec.chunking)
        doubtful = _unsettled(chunks)
        if np.diff(places)[doubtful].sum() > _MOST_DOUBTFUL:
            return None
        if (quick := self._by_gigatoken(chunks.filter(~doubtful))) is None:
            return None
        slow = self._spec.encode_flat(chunks.filter(doubtful).to_pylist())
        lengths = np.empty(len(chunks), np.int64)
        lengths[~doubtful], lengths[doubtful] = np.diff(quick[1]), np.diff(slow[1])
        ids, is_slow = np.empty(lengths.sum(), np.uint32), doubtful.repeat(lengths)
        ids[~is_slow], ids[is_slow] = quick[0], slow[0]
        return ids, np.append(0, lengths.cumsum())[np.searchsorted(places, edges)]

    def _by_gigatoken(self, texts: pa.Array) -> Rows | None:
        data, offsets = buffers(texts)
        if not len(data):
            return None
        with self._places:
            if (encoder := self._take()) is None or not self._agrees(encoder, texts):
                return None
            awkward = importlib.import_module("awkward")
            characters = awkward.contents.NumpyArray(data, parameters={"__array__": "char"})
            strings = awkward.contents.ListOffsetArray(
                awkward.index.Index64(offsets), characters, parameters={"__array__": "string"}
            )
            rows = encoder.encode_batch(awkward.Array(strings), parallel=False)
            self._idle.append(encoder)
        ends = awkward.num(rows).to_numpy().cumsum(dtype=np.int64)
        return awkward.flatten(rows).to_numpy(), np.append(0, ends)

    def _take(self) -> Any:
        with self._lock:
            if not self._usable:
                return None
            if self._idle:
                return self._idle.pop()
            try:
                return importlib.import_module("gigatoken").Tokenizer.from_json(self._spec.text)
            except (ImportError, RuntimeError, ValueError):  # absent, or not its kind of tokenizer
                self._usable = False
                return None

    def _agrees(self, encoder: Any, texts: pa.Array) -> bool:
        spec = self._spec
        sample = _windows(texts, _LATER_WINDOWS if self._has_passed else _FIRST_WINDOWS)
        if not self._has_passed:  # a sample would miss the rare text that holds an added token
            added = (spec.id_to_token[token_id] for token_id in sorted(spec.added_ids))
            sample += [f"a{token}b  {token}  c" for token in added]
        if encoder.encode_batch_list(sample, parallel=False) == spec.encode_all(sample):
            self._has_passed = True
            return True
        with self._lock:
            was_usable, self._usable = self._usable, False
        if was_usable:
            notify(
                "slow", "gigatoken disagrees with tokenizers on a sample, so tokenizers takes over"
            )
        return False


def _unsettled(texts: pa.Array) -> NDArray[np.bool_]:
    return pl.Series(texts).str.contains(UNSETTLED).to_numpy()


def _windows(texts: pa.Array, number: int) -> list[str]:
    """Evenly spaced stretches of the texts, or all of the texts if they are short."""
    data, _ = buffers(texts)
    if len(data) <= number * _WINDOW:
        return list(texts.to_pylist())
    starts = np.linspace(0, len(data) - _WINDOW, number, dtype=np.int64)
    return [data[start : start + _WINDOW].tobytes().decode(errors="ignore") for start in starts]
