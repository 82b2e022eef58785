"""`Tokenizer`: text to IDs and back, in memory."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe import stored
from vocabframe.corpus import batches
from vocabframe.encoding.framing import (
    Framing,
    as_bytes,
    decode_document,
    encode_bytes,
    how_to_name,
)
from vocabframe.encoding.opening import AnyTokenizer, open_foreign, open_tokenizer
from vocabframe.engine.codec import Encoded, is_missing, matrix
from vocabframe.engine.forks import refuse_if_forked
from vocabframe.errors import ConfigError
from vocabframe.result import Vocabulary
from vocabframe.settings.checks import check_whole
from vocabframe.tokenizer.encoder import joined
from vocabframe.tokenizer.spec import TokenizerSpec

Text = str | bytes | list[str]  # a list is of tokens, for a vocabulary built from records
_ROWS = 4096  # of a column, made into Python's values at a time


class Tokenizer:
    """Text to IDs and back, with a vocabulary of ours or a Hugging Face tokenizer.

    With a Harris or BPE vocabulary, `decode_bytes(encode(data)) == data` for any bytes.
    """

    def __init__(
        self, vocabulary: AnyTokenizer, *, revision: str | None = None, pat_str: str | None = None
    ) -> None:
        self._opened = open_tokenizer(vocabulary, revision, pat_str)

    @property
    def vocabulary(self) -> Vocabulary | None:
        """None for a tokenizer that is no result of ours."""
        return self._opened.vocabulary

    @property
    def bos_id(self) -> int | None:
        return next(iter(self._opened.codec.opening), self._opened.codec.bos_id)

    @property
    def eos_id(self) -> int | None:
        return self._opened.codec.eos_id

    @property
    def pad_id(self) -> int | None:
        return self._opened.codec.pad_id

    def encode(
        self, text: Text, *, bos: bool | None = None, eos: bool = False, allow_special: bool = False
    ) -> list[int]:
        """The IDs, in the tokenizer's own marks. A marker is text unless `allow_special`."""
        return self.encode_batch([text], bos=bos, eos=eos, allow_special=allow_special)[0]

    def encode_batch(
        self,
        texts: Iterable[Text],
        *,
        bos: bool | None = None,
        eos: bool = False,
        allow_special: bool = False,
    ) -> list[list[int]]:
        """`encode` for each text, on all cores."""
        framing = Framing.of(self._opened, bos, eos, allow_special)
        return [
            ids[start:end].tolist()
            for ids, offsets in map(framing.marked, encode_all(framing, texts))
            for start, end in itertools.pairwise(offsets.tolist())
        ]

    def encode_padded(
        self,
        texts: Iterable[Text],
        *,
        max_length: int | None = None,
        pad_id: int | None = None,
        bos: bool | None = None,
        eos: bool = False,
        allow_special: bool = False,
    ) -> dict[str, NDArray[np.int64]]:
        """`input_ids` and `attention_mask`: a row for each text, padded to the longest.

        A row of more than `max_length` loses the end of its text, and keeps its marks.
        """
        pad_id = self.pad_id if pad_id is None else pad_id
        if pad_id is None:
            raise ConfigError(
                "This tokenizer has no pad token. "
                f"{how_to_name('pad')} Or pass pad_id: under the mask any entry will do."
            )
        if type(pad_id) is not int or not 0 <= pad_id < len(self):
            raise ConfigError(f"pad_id is {pad_id!r}. Give an ID from 0 to {len(self) - 1}.")
        framing = Framing.of(self._opened, bos, eos, allow_special)
        return padded(framing, texts, max_length, pad_id)

    def encode_column(
        self,
        texts: pl.Series,
        *,
        bos: bool | None = None,
        eos: bool = False,
        allow_special: bool = False,
    ) -> pl.Series:
        """A column of texts to one of `List(UInt32)` with the same name. Nulls stay null."""
        return column(Framing.of(self._opened, bos, eos, allow_special), texts)

    def tokenize(self, text: Text, *, allow_special: bool = False) -> list[str]:
        """The entries that `encode` gives, as the vocabulary spells them, without marks."""
        ids = self.encode(text, bos=False, allow_special=allow_special)
        return [self._opened.codec.texts[id] for id in ids]

    def document_term_matrix(self, texts: Iterable[Text | None]) -> Any:
        """A SciPy CSR matrix of counts, with a row for each text and a column for each ID.

        Marks and unknown tokens are not counted, and a null or NaN text is a row of zeros.
        """
        framing = Framing.of(self._opened, False, False, False)
        return matrix(framing.codec, encode_all(framing, texts, nulls=True, terms=True))

    def decode_bytes(self, ids: Iterable[int]) -> bytes:
        """The exact bytes of the IDs, without the tokenizer's own marks around them."""
        return b"".join(decode_document(self._opened.codec, ids))

    def decode(self, ids: Iterable[int]) -> str:
        """`decode_bytes` as text. Bytes that are no whole character become U+FFFD."""
        return self.decode_bytes(ids).decode(errors="replace")

    def decode_batch(self, batch: Iterable[Iterable[int]]) -> list[str]:
        return [self.decode(ids) for ids in batch]

    def __reduce__(self) -> tuple[Any, ...]:
        """The roles go along, since the configs that named them may not."""
        codec: Any = self._opened.codec
        source = codec.spec.text if self.vocabulary is None else self.vocabulary
        roles = {name: getattr(codec, name) for name in ("opening", "bos_id", "eos_id", "pad_id")}
        return stored.pickled(type(self), source=source, roles=roles)

    def __setstate__(self, state: stored.State) -> None:
        state = stored.current("Tokenizer", state)
        if isinstance(source := state["source"], str):
            self._opened = open_foreign(TokenizerSpec.from_json(source), {})
        else:
            self._opened = open_tokenizer(source)
        for name, value in state["roles"].items():
            setattr(self._opened.codec, name, value)

    def __len__(self) -> int:
        return self._opened.codec.size

    def __repr__(self) -> str:
        foreign = f"{len(self):,} entries"
        return f"<Tokenizer of {foreign if self.vocabulary is None else repr(self.vocabulary)}>"


def encode_all(
    framing: Framing, texts: Iterable[Any], *, nulls: bool = False, terms: bool = False
) -> Iterator[Encoded]:
    """The texts a block at a time, without marks. With `nulls`, a missing one has no tokens."""
    is_frame = hasattr(texts, "columns")
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable) or is_frame:
        advice = "Give one of its columns." if is_frame else "For one text, call encode."
        raise ConfigError(f"A list of texts is needed, not a {type(texts).__name__}. {advice}")
    block: list[Any] = []
    size, was_cut = 0, False

    def encoded() -> Encoded:
        if was_cut:
            return framing.codec.encode_cut(block, terms)
        return encode_bytes(framing, block, terms)

    for text in texts:
        is_null = nulls and not isinstance(text, str) and is_missing(text)
        is_cut = was_cut if is_null else isinstance(text, list | tuple | np.ndarray | pl.Series)
        if block and (is_cut != was_cut or size > batches.BLOCK):
            yield encoded()
            block, size = [], 0
        text, was_cut = "" if is_null else text, is_cut
        block.append(list(text) if is_cut else as_bytes(text))
        size += len(block[-1]) + 8
    if block:
        yield encoded()
    framing.warn_of_dropped()


def padded(
    framing: Framing, texts: Iterable[Text], max_length: int | None, pad_id: int
) -> dict[str, NDArray[np.int64]]:
    parts: Iterable[Encoded] = map(framing.marked, encode_all(framing, texts))
    if max_length is not None:
        check_whole("max_length", max_length, max(len(framing.opening + framing.closing), 1))
        parts = (_heads(part, max_length, framing.closing) for part in parts)
    ids, offsets = joined(parts)
    lengths = np.diff(offsets)
    mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
    rows = np.full(mask.shape, pad_id, np.int64)
    rows[mask] = ids
    return {"input_ids": rows, "attention_mask": mask.astype(np.int64)}


def _heads(encoded: Encoded, most: int, closing: tuple[int, ...]) -> Encoded:
    ids, offsets = encoded
    lengths = np.diff(offsets)
    places = np.arange(len(ids)) - offsets[:-1].repeat(lengths)
    ids, offsets = ids[places < most], np.append(0, lengths.clip(max=most).cumsum())
    ids[offsets[1:][lengths > most, None] + np.arange(-len(closing), 0)] = closing
    return ids, offsets


def column(framing: Framing, texts: pl.Series) -> pl.Series:
    if not isinstance(texts, pl.Series):
        raise ConfigError(
            f"encode_column takes a Polars Series, not this {type(texts).__name__}. Give "
            'frame["text"], or call encode_batch.'
        )
    refuse_if_forked()
    values = itertools.chain.from_iterable(
        texts[at : at + _ROWS].to_list() for at in range(0, len(texts), _ROWS)
    )
    ids, offsets = framing.marked(joined(encode_all(framing, values, nulls=True)))
    rows = pl.Series(pa.LargeListArray.from_arrays(offsets, ids))
    return pl.select(pl.when(texts.is_not_null()).then(rows).alias(texts.name)).to_series()
