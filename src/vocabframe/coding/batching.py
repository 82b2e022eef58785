"""Many texts at once: as lists, padded arrays, a column, or a document-term matrix."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.codec import Codec, Encoded
from vocabframe.coding.framing import Framing
from vocabframe.coding.text import as_bytes, encode_bytes
from vocabframe.corpus import batches
from vocabframe.errors import ConfigError, require
from vocabframe.forks import refuse_if_stranded
from vocabframe.validation import check_whole

Text = str | bytes | list[str]  # a list is of tokens, for a vocabulary built from records
_ROWS = 4096  # of a column, made into Python's values at a time


def encode_all(
    codec: Codec, texts: Iterable[Any], *, nulls: bool = False, terms: bool = False
) -> Iterator[Encoded]:
    """The texts a block at a time, without marks. With `nulls`, None is a text without tokens."""
    is_frame = hasattr(texts, "columns")
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable) or is_frame:
        advice = "Give one of its columns." if is_frame else "For one text, call encode."
        raise ConfigError(f"A list of texts is needed, not a {type(texts).__name__}. {advice}")
    block: list[Any] = []
    size, was_cut = 0, False

    def encoded() -> Encoded:
        return codec.encode_cut(block, terms) if was_cut else encode_bytes(codec, block, terms)

    for text in texts:
        is_null = nulls and text is None
        is_cut = was_cut if is_null else isinstance(text, list | tuple | np.ndarray | pl.Series)
        if block and (is_cut != was_cut or size > batches.BLOCK):
            yield encoded()
            block, size = [], 0
        text, was_cut = "" if is_null else text, is_cut
        block.append(list(text) if is_cut else as_bytes(text))
        size += len(block[-1]) + 8
    if block:
        yield encoded()


def joined(parts: Iterable[Encoded]) -> Encoded:
    ids, lengths = [np.empty(0, np.uint32)], [np.zeros(1, np.int64)]
    for found, offsets in parts:
        ids.append(found)
        lengths.append(np.diff(offsets))
    return np.concatenate(ids), np.concatenate(lengths).cumsum()


def padded(
    framing: Framing, texts: Iterable[Text], max_length: int | None, pad_id: int
) -> dict[str, NDArray[np.int64]]:
    parts = encode_all(framing.codec, texts)
    if max_length is not None:
        marks = len(framing.opening + framing.closing)
        check_whole("max_length", max_length, max(marks, 1))
        parts = (_heads(part, max_length - marks) for part in parts)
    ids, offsets = framing.marked(joined(parts))
    lengths = np.diff(offsets)
    mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
    rows = np.full(mask.shape, pad_id, np.int64)
    rows[mask] = ids
    return {"input_ids": rows, "attention_mask": mask.astype(np.int64)}


def _heads(encoded: Encoded, most: int) -> Encoded:
    ids, offsets = encoded
    lengths = np.diff(offsets)
    places = np.arange(len(ids)) - offsets[:-1].repeat(lengths)
    return ids[places < most], np.append(0, lengths.clip(max=most).cumsum())


def column(framing: Framing, texts: pl.Series) -> pl.Series:
    if not isinstance(texts, pl.Series):
        raise ConfigError(
            f"encode_column takes a Polars Series, not this {type(texts).__name__}. Give "
            'frame["text"], or call encode_batch.'
        )
    refuse_if_stranded()
    values = itertools.chain.from_iterable(
        texts[at : at + _ROWS].to_list() for at in range(0, len(texts), _ROWS)
    )
    ids, offsets = framing.marked(joined(encode_all(framing.codec, values, nulls=True)))
    rows = pl.Series(pa.LargeListArray.from_arrays(offsets, ids))
    return pl.select(pl.when(texts.is_not_null()).then(rows).alias(texts.name)).to_series()


def matrix(codec: Codec, texts: Iterable[Text | None]) -> Any:
    sparse = require("scipy.sparse", "sparse")
    blocks = [sparse.csr_matrix((0, codec.size), dtype=np.int64)]
    for ids, offsets in encode_all(codec, texts, nulls=True, terms=True):
        ones = (ids != codec.unk_id).astype(np.int64)
        blocks.append(sparse.csr_matrix((ones, ids, offsets), (len(offsets) - 1, codec.size)))
        blocks[-1].sum_duplicates()
        blocks[-1].eliminate_zeros()
    return sparse.vstack(blocks, format="csr")
