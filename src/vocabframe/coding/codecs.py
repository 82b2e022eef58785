"""For each method, how valid text becomes IDs and how IDs become bytes."""

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import tokenizers
from numpy.typing import NDArray

from vocabframe import scan
from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.result import file_bytes, scan_config
from vocabframe.corpus import Batch, Cut
from vocabframe.engine import cuts
from vocabframe.engine.chunks import cut_runs
from vocabframe.engine.scanning import ScanTally
from vocabframe.errors import ArtifactError, CorpusError
from vocabframe.hashing import buffers
from vocabframe.methods.harris.invariants import checked_tokenizer
from vocabframe.subword.pipeline import cuts_at_spaces

Ids = NDArray[np.uint32]
Encoded = tuple[Ids, NDArray[np.int64]]  # the IDs of several texts, and where each text's begin

_SMALL = 16_384  # bytes below which looking for repeated chunks does not pay
_SLICE = 1 << 20  # IDs decoded at a time


class Codec(Protocol):
    cut: Cut | None  # where a text may be cut without changing its IDs
    opening: tuple[int, ...]  # BOS; the marks around a document, which decoding drops
    closing: tuple[int, ...]

    def encode(self, texts: pa.Array) -> Encoded:
        """The IDs of a large_string array, without marks. The offsets end with their number."""

    def stray(self, byte: int) -> int:
        """The ID for a byte that is not UTF-8."""

    def decode(self, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
        """The text of IDs that are in range, in parts."""


def make_codec(vocabulary: Vocabulary) -> Codec:
    method = vocabulary.header["method"]
    if method == "harris":
        return HarrisCodec(vocabulary)
    return TrimmedCodec(vocabulary) if method == "trim" else FrequencyCodec(vocabulary)


class Backend:
    """A tokenizer.json that takes special tokens' spellings as text, and cuts nothing short."""

    def __init__(self, text: str) -> None:
        try:
            self.tokenizer = tokenizers.Tokenizer.from_str(text)
        except Exception as error:  # tokenizers raises nothing narrower
            raise ArtifactError(f"tokenizer.json cannot be read: {error}. Restore it.") from error
        self.tokenizer.encode_special_tokens = True
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()

    def __reduce__(self) -> tuple[Any, ...]:
        return Backend, (self.tokenizer.to_str(),)  # a pickled tokenizer forgets the switch

    def encode(self, texts: pa.Array) -> Encoded:
        try:
            found = self.tokenizer.encode_batch_fast(texts.to_pylist(), add_special_tokens=False)
        except Exception as error:
            raise CorpusError(f"The tokenizer refuses this text: {error}.") from error
        offsets = np.cumsum([0, *map(len, found)], dtype=np.int64)
        ids = itertools.chain.from_iterable(encoding.ids for encoding in found)
        return np.fromiter(ids, np.uint32, offsets[-1]), offsets


class HarrisCodec:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.cut: Cut | None = cuts.BEFORE_BLANKS
        self.opening: tuple[int, ...] = (len(vocabulary) - 1,)
        self.closing: tuple[int, ...] = ()
        self._backend = Backend(checked_tokenizer(vocabulary))
        self._bytes = vocabulary.frame["bytes"].str.decode("hex").to_arrow()

    def encode(self, texts: pa.Array) -> Encoded:
        if texts.nbytes < _SMALL:
            return self._backend.encode(texts)
        # Most chunks repeat, so encode each once. That also shares one long text among the threads.
        chunks, places = cut_runs(Batch(texts), cuts.BEFORE_ASCII_BLANKS)
        distinct = pc.dictionary_encode(chunks)
        ids, offsets = self._backend.encode(distinct.dictionary)
        rows = pa.LargeListArray.from_arrays(offsets, ids).take(distinct.indices)
        first_chunks = np.searchsorted(places, buffers(texts)[1])
        return rows.values.to_numpy(), rows.offsets.to_numpy()[first_chunks]

    def stray(self, byte: int) -> int:
        return byte

    def decode(self, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
        return _look_up(self._bytes, ids)


class FrequencyCodec:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._config, ids = scan_config(vocabulary), vocabulary.token_to_id
        self.cut: Cut | None = ScanTally(self._config).cut
        self.opening: tuple[int, ...] = (ids["<bos>"],)
        self.closing: tuple[int, ...] = ()
        self._unknown = ids["<unk>"]
        # A text must not be able to forge the start of a document.
        self._entries = vocabulary.frame.filter(pl.col("text") != "<bos>").select("text", "id")
        # Where the vocabulary has no spaces of its own, words would run together.
        self._gap = " " if self._config.pattern or "space" in self._config.drop_kind else ""
        shown = (
            pl.when(pl.col("text") == "<bos>")
            .then(pl.lit(""))
            .otherwise(self._gap + pl.col("text"))
        )
        self._bytes = vocabulary.frame.select(shown.cast(pl.Binary)).to_series().to_arrow()

    def encode(self, texts: pa.Array) -> Encoded:
        records = scan.scan(Batch(texts).frame(), self._config)
        found = records.join(self._entries, on="text", how="left", maintain_order="left")
        offsets = np.searchsorted(found["document"].to_numpy(), np.arange(len(texts) + 1))
        return found["id"].fill_null(self._unknown).to_numpy(), offsets

    def stray(self, byte: int) -> int:
        return self._unknown

    def decode(self, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
        parts = filter(None, _look_up(self._bytes, ids))
        yield next(parts, b"")[len(self._gap) :]
        yield from parts


class TrimmedCodec:
    def __init__(self, vocabulary: Vocabulary) -> None:
        text = file_bytes(vocabulary, "tokenizer.json").decode(errors="replace")
        self._backend = Backend(text)
        tokenizer = self._backend.tokenizer
        normalize = tokenizer.normalizer.normalize_str if tokenizer.normalizer else str
        self.cut: Cut | None = (
            cuts.BEFORE_SPACES if cuts_at_spaces(json.loads(text), normalize) else None
        )
        self.opening, self.closing = _template(tokenizer)
        if not self.opening and not self.closing:
            self.opening = _named_bos(vocabulary)

    def encode(self, texts: pa.Array) -> Encoded:
        return self._backend.encode(texts)

    def stray(self, byte: int) -> int:
        raise CorpusError(
            f"Byte 0x{byte:02X} is not UTF-8, and a trimmed tokenizer takes only text. "
            "Convert the input, or pass --out with --encoding."
        )

    def decode(self, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
        for document in np.split(ids, np.flatnonzero(np.isin(ids, self.opening[:1]))):
            kept = document[~np.isin(document, self.opening + self.closing)]
            yield self._backend.tokenizer.decode(kept.tolist(), skip_special_tokens=False).encode()


def _look_up(table: pa.Array, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
    for start in range(0, len(ids), _SLICE):
        yield buffers(table.take(ids[start : start + _SLICE]))[0].tobytes()


def _template(tokenizer: tokenizers.Tokenizer) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The IDs that a tokenizer puts before and after a text, such as [CLS] and [SEP]."""
    probe = tokenizer.encode("", add_special_tokens=False)
    probe.pad(1, pad_id=2**32 - 1)  # stands for the text, whichever entries are left
    ids: Sequence[int] = tokenizer.post_process(probe).ids
    at = ids.index(2**32 - 1)
    return tuple(ids[:at]), tuple(ids[at + 1 :])


def _named_bos(vocabulary: Vocabulary) -> tuple[int, ...]:
    """The BOS of a tokenizer that has one but does not add it."""
    name = "<|endoftext|>"  # GPT-2's, which its files leave unsaid
    with suppress(ArtifactError, ValueError, LookupError, TypeError):
        named = json.loads(file_bytes(vocabulary, "tokenizer_config.json"))["bos_token"]
        name = named["content"] if isinstance(named, dict) else str(named)
    return (vocabulary.token_to_id[name],) if name in vocabulary.token_to_id else ()
