"""Count any Hugging Face tokenizer's tokens over a corpus."""

import importlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa

from vocabframe.corpus import Batch
from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.engine.chunks import cut_runs, longest
from vocabframe.engine.chunks import in_slices as slices_of
from vocabframe.engine.codec import kinds_of
from vocabframe.errors import ConfigError, notify
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.subword.pieces import divided
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.text.hashing import buffers

ENCODING = 200  # bytes of memory that tokenizers takes for each byte of a text
_SCHEMA = {"text": pl.String, "count": pl.UInt64}
_JOINED = 32  # chunks in one text
# Of the first batch, 64 kB are checked; of every later one (2 MB), 4 kB.
_WINDOW, _FIRST_WINDOWS, _LATER_WINDOWS = 512, 128, 8
# An encoder serves one thread at a time and has a cache of its own. Four keep up with the reader.
_MOST_ENCODERS = 4
_MOST_DOUBTFUL = 2**18  # bytes; more are left to the caller, who gives them to tokenizers in slices
# The two libraries have the tables of different versions of Unicode, the oldest being those of
# 9.0 in tokenizers' normalizers. They agree on every character of that version, and on the places
# that are set aside for emoji; a test tries them.
UNSETTLED = r"[^\p{Age=9.0}\p{Extended_Pictographic}]"

Ids = npt.NDArray[np.uint32]
Offsets = npt.NDArray[np.int64]


class TokenTally(Tally):
    """A `Tally` whose types are the tokenizer's own spellings, such as `Ġthe`.

    The counts are those of `encode(document, add_special_tokens=False)`, with stored truncation,
    padding and dropout ignored. `fast` allows gigatoken, and changes no count.
    """

    def __init__(self, spec: TokenizerSpec, fast: bool = True) -> None:
        self.spec = spec
        self.cut, self.chunking = spec.cut, spec.chunking
        rules = {"scanner": "tokenizer", "tokenizer_id": spec.tokenizer_id}
        self.counted = Counted(CountKind.TOKENIZER, rules)
        self._fast = FastEncoder(spec) if fast else None
        self._tokens = pl.Series([None] * (max(spec.id_to_token, default=0) + 1), dtype=pl.String)
        self._tokens.scatter(list(spec.id_to_token), list(spec.id_to_token.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenTally, (self.spec, self._fast is not None)

    def at_once(self, batch: Batch) -> pl.DataFrame | None:
        fast = self._fast if batch.times is None else None
        if fast and (ids := fast.encode(batch.texts)) is not None:
            return self._spelled(np.bincount(ids, minlength=len(self._tokens)))
        return super().at_once(batch)

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        totals = np.zeros(len(self._tokens), np.uint64)
        for part in in_slices(self._texts(chunks)):
            ids, offsets = self.spec.encode_flat(part["text"].to_list())
            np.add.at(totals, ids, part["count"].to_numpy().repeat(np.diff(offsets)))
        return self._spelled(totals)

    def memory_for(self, chunks: pl.DataFrame) -> int:
        return ENCODING * longest(self._texts(chunks))

    def _texts(self, chunks: pl.DataFrame) -> pl.DataFrame:
        if self.cut is None:
            return chunks
        return divided(self.spec, _joined(chunks, self.spec.drops_blanks))

    def kind(self) -> pl.Expr:
        return token_kind(self.spec)

    def _spelled(self, totals: np.ndarray[Any, Any]) -> pl.DataFrame:
        seen = np.flatnonzero(totals)
        return pl.DataFrame({"text": self._tokens.gather(seen), "count": totals[seen]}, _SCHEMA)


def counts_by_id(spec: TokenizerSpec, counts: Counts | None) -> dict[int, int]:
    """Counts by token ID. They are refused unless this very tokenizer made them."""
    if counts is None:
        return {}
    if counts.inside.counted.rules.get("tokenizer_id") != spec.tokenizer_id:
        raise ConfigError("The counts were not made with this tokenizer. Give the corpus instead.")
    return {spec.token_to_id[text]: n for text, n in counts.frame.select("text", "count").rows()}


def token_kind(spec: TokenizerSpec) -> pl.Expr:
    """The scanner's kind for the token in `text`; null if it is special or part of a character."""
    ids = [i for i, text in spec.decoded.items() if text and i not in spec.special_ids]
    kinds = kinds_of(pl.Series([spec.decoded[i] for i in ids], dtype=pl.String))
    tokens = pl.Series([spec.id_to_token[i] for i in ids], dtype=pl.String)
    return pl.col("text").replace_strict(tokens, kinds, default=None, return_dtype=pl.String)


def in_slices(texts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """About 256 kB of `text` at a time, since an encoding is a hundred times its text's size."""
    return slices_of(texts, 2**18)


def _joined(chunks: pl.DataFrame, drops_blanks: bool) -> pl.DataFrame:
    """Chunks of equal count, put end to end: `tokenizers` pays more per text than per word.

    That undoes a cut, so it is as exact as cutting, for chunks that had a cut at both ends.
    """
    inner = chunks["text"].str.contains(r"^[ \n]" if drops_blanks else r"(?s)^ .*\S$")
    group = pl.int_range(pl.len()) // _JOINED
    joined = chunks.filter(inner).sort("count").group_by("count", group=group)
    texts = joined.agg(pl.col("text").str.join(""))
    return pl.concat([chunks.filter(~inner), texts.select("text", "count")])


class FastEncoder:
    """gigatoken, if it is installed and takes the tokenizer. Safe to share among threads."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self._spec = spec
        self._usable = spec.model_type == "BPE" and spec.byte_level
        self._has_passed = False
        self._idle: list[Any] = []
        self._places = threading.Semaphore(_MOST_ENCODERS)
        self._lock = threading.Lock()

    def encode(self, texts: pa.Array) -> Ids | None:
        """The IDs of all the texts, or None if `tokenizers` has to do the work."""
        found = self.encode_flat(texts)
        return None if found is None else found[0]

    def encode_flat(self, texts: pa.Array) -> tuple[Ids, Offsets] | None:
        """`encode`, and where each text's IDs begin and the last one's end."""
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

    def _by_gigatoken(self, texts: pa.Array) -> tuple[Ids, Offsets] | None:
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


def _unsettled(texts: pa.Array) -> npt.NDArray[np.bool_]:
    return pl.Series(texts).str.contains(UNSETTLED).to_numpy()


def _windows(texts: pa.Array, number: int) -> list[str]:
    """Evenly spaced stretches of the texts, or all of the texts if they are short."""
    data, _ = buffers(texts)
    if len(data) <= number * _WINDOW:
        return list(texts.to_pylist())
    starts = np.linspace(0, len(data) - _WINDOW, number, dtype=np.int64)
    return [data[start : start + _WINDOW].tobytes().decode(errors="ignore") for start in starts]
