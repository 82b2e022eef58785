"""Words: the stretches of text that no new merge crosses, as the BPE model gets them.

A byte-level tokenizer's words are its pre-tokens, such as `ĠkoÄįka`. One with byte fallback may
have no pre-tokenizer, so there a word is also at most a run of letters, or one of signs, with the
space before it: `▁kočka`. An added token is a word of its own. With superwords a pre-token may be
a whole line, so there a word also ends before each token that begins with a space or a comma.
WordPiece and Unigram have the words of `retrain`.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from tokenizers import Tokenizer

from vocabframe.engine import Tally
from vocabframe.engine.chunks import in_slices, longest
from vocabframe.errors import ConfigError, Flag
from vocabframe.native.encode import Rows
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.tokenizer.encoder import ENCODING
from vocabframe.tokenizer.pieces import divided
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import FALLBACK_BYTES, spell
from vocabframe.tokenizer.superwords import STOPS
from vocabframe.tokenizer.words import WordTally

Ids = NDArray[np.uint32]
NO_WORDS: Rows = np.empty(0, np.uint32), np.zeros(1, np.int64)

_LETTER = r"[\p{L}\p{M}\u200C\u200D]"
_SIGN = r"[^\p{L}\p{M}\u200C\u200D\p{N}\s\p{Cc}]"
_ALONE, _LETTERS, _SIGNS, _SPACE = range(4)


def check_growable(spec: TokenizerSpec, learns: bool) -> None:
    """Refuse, by name, a tokenizer that takes no more tokens, or none that are learned."""
    if max(spec.id_to_token) >= len(spec.id_to_token):
        raise ConfigError("The tokenizer's IDs have gaps. A `trim` of it first would close them.")
    kind = spec.model_type
    if kind == "BPE":
        high_bytes = [id for id, byte in fallback_bytes(spec).items() if byte > 127]
        has_marks = spec.prefix or (spec.suffix and not spec.byte_level)
        fails = any([not spec.byte_ids, has_marks, np.isin(spec.model.merge_ids, high_bytes).any()])
        why = "has no tokens for bytes, or merges those, or marks its pieces as with ##"
    else:
        has_no_words = kind == "WordPiece" and len(spec.pretokens("a b")) < 2
        fails = kind == "WordLevel" or spec.unk_id is None or has_no_words
        why = "has no pieces, no unknown token or no pre-tokenizer that splits words"
    if learns and fails:
        raise ConfigError(f"This {kind} tokenizer {why}. Name new tokens with {Flag('add_file')}.")


def marks_start(spec: TokenizerSpec) -> bool:
    """Whether the normalizer puts a space's mark before a text, as Llama 2's does."""
    return spec.normalize("a") != "a" and spec.normalize("a a") == 2 * spec.normalize("a")


def word_tally(spec: TokenizerSpec) -> Tally:
    return BpeWordTally(spec) if spec.model_type == "BPE" else WordTally.of(spec, True)


def fallback_bytes(spec: TokenizerSpec) -> dict[int, int]:
    """For the IDs of `<0xE9>` and its like, the byte."""
    found = () if spec.byte_level else enumerate(FALLBACK_BYTES)
    return {spec.token_to_id[token]: byte for byte, token in found if token in spec.token_to_id}


class Joints:
    """Which neighbours are of one word under byte fallback, by the characters that meet."""

    def __init__(self, spec: TokenizerSpec, symbols: Iterable[str] = ()) -> None:
        """For the tokens and the `symbols` after them. An empty one stands alone."""
        alone = spec.added_ids - spec.byte_ids | {spec.unk_id}
        # The bytes of a character hold together, as letters do.
        texts = ("" if i in alone else text or "a" for i, text in spec.decoded.items())
        column = pl.Series([*texts, *symbols], dtype=pl.String)

        def kinds(edge: str) -> NDArray[np.uint8]:
            tests = [column.str.contains(edge.format(kind)).to_numpy() for kind in (_LETTER, _SIGN)]
            return np.select(tests, [_LETTERS, _SIGNS], _ALONE).astype(np.uint8)

        self._first, self._last = kinds("^{}"), kinds("{}$")
        self._last[(column == " ").to_numpy()] = _SPACE

    def starts(self, ids: Ids) -> NDArray[np.bool_]:
        left, right = np.roll(self._last[ids], 1), self._first[ids]
        apart: NDArray[np.bool_] = (right == _ALONE) | ((left != right) & (left != _SPACE))
        return apart


class BpeWordTally(Tally):
    """Counts the words that a tokenizer's own pipeline makes of a corpus."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self.spec, self.cut, self.chunking = spec, spec.cut, spec.chunking
        rules = {"scanner": "tokenizer", "words_of": spec.tokenizer_id, "word_rules": 1}
        self.counted = Counted(CountKind.TOKENIZER, rules)
        self._joints = None if spec.byte_level else Joints(spec)
        stops = tuple(spell(stop.encode()) for stop in STOPS) if spec.has_superwords else ()
        self._opens = np.array([token.startswith(stops) for token in spec.token_to_id])
        spelled = [token.removesuffix(spec.suffix).encode() for token in spec.token_to_id]
        for token_id, byte in fallback_bytes(spec).items():
            spelled[token_id] = bytes([byte])
        self._spelled = pa.array(spelled, pa.large_binary())

    def kind(self) -> pl.Expr:
        return pl.lit(None, pl.String)

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        found = [self.schema.to_frame(), *map(self._words, in_slices(self._texts(chunks)))]
        return pl.concat(found).group_by("text").sum()

    def memory_for(self, chunks: pl.DataFrame) -> int:
        return (ENCODING + 50) * longest(self._texts(chunks))  # with each token's word

    def _texts(self, chunks: pl.DataFrame) -> pl.DataFrame:
        return divided(self.spec, chunks) if self.cut else chunks

    def _words(self, chunks: pl.DataFrame) -> pl.DataFrame:
        texts = chunks["text"].to_list()
        encodings = self.spec.tokenizer.encode_batch(texts, add_special_tokens=False)
        ids, offsets = _flat([encoding.ids for encoding in encodings])
        numbers, _ = _flat([encoding.word_ids for encoding in encodings])
        starts = np.append(numbers != np.roll(numbers, 1), True)
        starts[offsets] = True
        starts[:-1] |= self._opens[ids]
        if self._joints:
            starts[:-1] |= self._joints.starts(ids)
        places = np.flatnonzero(starts)
        _, edges, data = self._spelled.take(ids).buffers()
        edges = pa.py_buffer(np.frombuffer(edges, np.int64)[places])
        words = pa.Array.from_buffers(pa.large_string(), len(places) - 1, [None, edges, data])
        counts = chunks["count"].to_numpy().repeat(np.diff(np.searchsorted(places, offsets)))
        return pl.DataFrame({"text": pl.Series(words), "count": counts}).group_by("text").sum()


def encode_words(spec: TokenizerSpec, words: pl.Series) -> Rows:
    """The IDs that the model alone gives words, and where each word's begin."""
    whole = {spec.id_to_token[i]: [i] for i in spec.added_ids | {spec.unk_id} if i is not None}
    return encode_with(spec.tokenizer.model, words, whole)


def encode_with(model: Any, words: pl.Series, whole: dict[str, list[int]]) -> Rows:
    bare, parts = Tokenizer(model), [NO_WORDS]
    for part in in_slices(words.to_frame("text")):
        texts = part["text"].to_list()
        pairs = zip(texts, bare.encode_batch_fast(texts), strict=True)
        parts.append(_flat([whole.get(text) or encoding.ids for text, encoding in pairs]))
    lengths = np.concatenate([np.diff(offsets) for _, offsets in parts])
    return np.concatenate([ids for ids, _ in parts]), np.append(0, lengths.cumsum())


def _flat(rows: list[list[Any]]) -> Rows:
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return np.fromiter(chain.from_iterable(rows), np.uint32, offsets[-1]), offsets
