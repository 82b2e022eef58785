"""Encoding and decoding with a frequency vocabulary."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe import scan
from vocabframe.corpus import Batch
from vocabframe.engine.codec import Codec, Encoded, Ids, describe, encode_around, look_up, non_blank
from vocabframe.engine.forks import is_forked, with_polars
from vocabframe.engine.runs import Numbers
from vocabframe.engine.scanning import ScanTally
from vocabframe.engine.sequences import NgramTally, numbered
from vocabframe.errors import ConfigError, Flag, notify
from vocabframe.result import Vocabulary
from vocabframe.result.explanation import identities
from vocabframe.settings.scanning import REQUIRED_RESERVED, ScanConfig
from vocabframe.text import ngrams
from vocabframe.text.hashing import buffers
from vocabframe.text.short import ShortScanner, short_scanner

# The distinct tokens, which of them each token is, and the document of each.
_Coded = tuple[pa.Array, Numbers, Numbers]

_SHORT = 2**16  # bytes of text, below which the start of a query costs more than its work
_JOIN = 10  # a join goes through so many entries in the time that a dict finds one
ASSUMED = "this vocabulary is from token records, so the default scanner is assumed"
_PAD, _UNK, _BOS, _EOS = map(REQUIRED_RESERVED.index, ("<pad>", "<unk>", "<bos>", "<eos>"))


def has_no_spaces(config: ScanConfig) -> bool:
    """Then a space is put between any two tokens that are decoded."""
    return config.pattern is not None or "space" in config.drop_kind


def fusing(config: ScanConfig) -> list[str]:
    """Classes of first characters. Two tokens of one class meet only where something was left out.

    They would be read as one, so a space is put between them when they are decoded.
    """
    if has_no_spaces(config) or not (config.drop_kind or config.stop_words):
        return []
    spaced = r"[\p{L}&&[^\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
    classes = {"default": [scan.LETTER, r"\p{N}"], "unicode": [spaced, r"\p{N}"]}
    return {**classes, "whitespace": [r"\S"], "chars": []}[config.scanner]


class ScanCodec(Codec):
    opening, unk_id, eos_id, pad_id = (_BOS,), _UNK, _EOS, _PAD
    _special: re.Pattern[str] | None = None  # finds reserved spellings before the scanner does

    def __init__(self, vocabulary: Vocabulary, config: ScanConfig) -> None:
        self._vocabulary, self._tally = vocabulary, with_polars(ScanTally, config)
        self.cut, self.chunking = self._tally.cut, self._tally.chunking
        self._barred = {"<bos>"}  # a text must not be able to forge the start of a document
        self._gap = " " if has_no_spaces(config) else ""

    @cached_property
    def texts(self) -> Mapping[int, str]:  # type: ignore[override]
        return self._vocabulary.id_to_token

    @property
    def size(self) -> int:
        return len(self._vocabulary)

    @cached_property
    def entries(self) -> pl.DataFrame:
        return describe(self._vocabulary.frame, self._vocabulary.frame["text"])

    @property
    def rules(self) -> dict[str, Any]:
        return identities(self._vocabulary)

    def allowing_special(self) -> Self:
        twin, reserved = copy.copy(self), self._vocabulary.header["config"]["reserved"]
        longest_first = sorted(reserved, key=len, reverse=True)
        twin._special = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        twin._barred = set()
        if any(re.search(r"\s", text) for text in reserved):
            twin.cut = None
        return twin

    def guarding_eos(self) -> Self:
        twin = copy.copy(self)
        twin._barred = self._barred if self._special else {"<bos>", "<eos>"}
        return twin

    def encode(self, texts: pa.Array) -> Encoded:
        self._refuse_ngrams()
        if self._special is None:
            return self.terms(texts)
        split = [self._special.split(text) for text in texts.to_pylist()]
        special = self._look_up([text for runs in split for text in runs[1::2]])
        return encode_around(split, self.terms, special)

    def terms(self, texts: pa.Array) -> Encoded:
        if texts.nbytes < _SHORT and self._short:
            found = [self._short.terms(text) for text in texts.to_pylist()]
            if len(terms := [each for each in found if each is not None]) == len(found):
                offsets = np.array([0, *accumulate(map(len, terms))], np.int64)
                return self._look_up([term for each in terms for term in each]), offsets
        return self._with_ids(len(texts), *with_polars(_scanned, texts, self._tally.config))

    def _with_ids(self, texts: int, types: pa.Array, places: Numbers, owners: Numbers) -> Encoded:
        if self._tally.config.ngrams:  # which come after all the single tokens
            places = places[owners.argsort(kind="stable")]
        offsets = np.append(0, np.bincount(owners.astype(np.intp), minlength=texts).cumsum())
        if _JOIN * len(types) < max(self.size, _SHORT) or is_forked():
            return self._look_up(types.to_pylist())[places], offsets
        known = self._vocabulary.frame.select("text", "id")
        found = known.join(pl.DataFrame({"text": types}).with_row_index("at"), on="text")
        found = found.remove(pl.col("text").is_in(self._barred))
        ids = np.full(len(types), _UNK, np.uint32)
        ids[found["at"].to_numpy()] = found["id"].to_numpy()
        return ids[places], offsets

    @cached_property
    def _short(self) -> ShortScanner | None:
        return with_polars(short_scanner, self._tally.config)

    def _refuse_ngrams(self) -> None:
        if self._tally.config.ngrams:
            raise ConfigError(
                f"This vocabulary was built with {Flag('ngrams')}, and n-grams overlap, so a text "
                f"has no one sequence of its IDs. Build without {Flag('ngrams')} to encode, "
                "or call Tokenizer.document_term_matrix."
            )

    def _look_up(self, tokens: Sequence[str]) -> Ids:
        ids, barred = self._vocabulary.token_to_id, self._barred
        return np.array([_UNK if t in barred else ids.get(t, _UNK) for t in tokens], np.uint32)

    def measured(self, chunks: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        self._refuse_ngrams()
        text, unknown, config = pl.col("text"), pl.col("id") == _UNK, self._tally.config
        tokens = self._tally.tokens(chunks.with_columns(count=pl.lit(1, pl.UInt64))).filter(
            scan.is_kept(config)
        )
        ids = self.entries.select("id", type="text").remove(id=_BOS)
        tokens = tokens.with_columns(type=scan.stemmed(tokens["text"], config))
        tokens = tokens.join(ids, on="type", how="left").with_columns(pl.col("id").fill_null(_UNK))
        kept = tokens.filter(~unknown).select("chunk", kept=non_blank(text)).group_by("chunk").sum()
        losses = (
            chunks.with_columns(scan.prepare(text, config))
            .select("chunk", characters=non_blank(text))
            .join(kept, on="chunk", how="left")
            .with_columns(lost_characters=pl.col("characters") - pl.col("kept").fill_null(0))
        )
        missing = pl.when(unknown).then("type")
        return tokens.select("chunk", "id", missing=missing, opens=unknown), losses.drop("kept")

    def stray(self, byte: int) -> int:
        return _UNK

    def decode(self, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
        ids = ids.astype(np.int64)
        if (sorts := self._sorts) is not None:
            meets = (sorts[ids[1:]] == sorts[ids[:-1]]) & (sorts[ids[1:]] > 0)
            ids = np.insert(ids, np.flatnonzero(meets) + 1, self.size)
        parts = filter(None, look_up(self._spelled, ids))
        yield next(parts, b"")[len(self._gap) :]
        yield from parts

    @cached_property
    def _spelled(self) -> list[bytes]:
        """By ID, and then a space."""
        texts = [(self._gap + text).encode() for text in self._vocabulary.token_to_id]
        return [*texts, b" "]

    @cached_property
    def _sorts(self) -> NDArray[np.uint8] | None:
        """By ID, which of the `fusing` classes it begins with, from 1."""
        classes = fusing(self._tally.config)
        return with_polars(_sorts, list(self._vocabulary.token_to_id), classes) if classes else None


class RecordsCodec(ScanCodec):
    """For a vocabulary of the user's own tokens, whose scanner we do not know."""

    _has_warned = False

    def encode_cut(self, documents: list[list[str]], terms: bool) -> Encoded:
        for tokens in documents:
            for at, token in enumerate(tokens):
                if not isinstance(token, str) or not token:
                    raise ConfigError(f"Token {at + 1} of a list is {token!r}. Give text for each.")
        if not terms:
            self._refuse_ngrams()
        return self._with_ids(len(documents), *with_polars(_listed, documents, self._tally.config))

    def measured(self, chunks: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        self._warn()
        return super().measured(chunks)

    def terms(self, texts: pa.Array) -> Encoded:
        if len(buffers(texts)[0]):  # a null among lists of tokens comes as an empty text
            self._warn()
        return super().terms(texts)

    def _warn(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            notify("assumed", ASSUMED)


def _sorts(texts: list[str], classes: list[str]) -> NDArray[np.uint8]:
    fits = [pl.Series(texts).str.contains(f"^{each}").to_numpy() for each in classes]
    return np.select(fits, list(range(1, len(fits) + 1))).astype(np.uint8)


def _scanned(texts: pa.Array, config: ScanConfig) -> _Coded:
    if texts.nbytes < _SHORT and not config.ngrams:  # one query, which starts sooner than many
        return _coded(scan.scan(Batch(texts).frame(), config))
    types, places, owners = NgramTally(config).terms(Batch(texts))
    return types.rechunk().to_arrow(), places, owners


def _listed(documents: list[list[str]], config: ScanConfig) -> _Coded:
    numbers = np.arange(len(documents)).repeat(list(map(len, documents)))
    tokens = pl.Series([token for tokens in documents for token in tokens], dtype=pl.String)
    records = pl.DataFrame({"document": numbers, "text": tokens})
    is_kept = ~scan.is_stop_word(config.stop_words)
    kept = records.with_columns(distance=ngrams.width(is_kept).cum_sum()).filter(is_kept)
    return _coded(ngrams.with_runs(kept, config))


def _coded(records: pl.DataFrame) -> _Coded:
    types, places = numbered(records["text"])
    return types.to_arrow(), places, records["document"].to_numpy()
