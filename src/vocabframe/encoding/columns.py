"""Many texts to their IDs: those of any iterable, or of a column of Polars, pandas or Arrow."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.corpus import batches
from vocabframe.encoding.framing import Framing, as_bytes, encode_bytes
from vocabframe.engine.chunks import in_slices
from vocabframe.engine.codec import Encoded, is_missing
from vocabframe.engine.forks import refuse_if_forked
from vocabframe.engine.threads import in_threads
from vocabframe.errors import ConfigError

_Mapper = Callable[[Any, Any], Iterable[Any]]
_ROWS = 4096  # of a column of bytes or lists, made into Python's values at a time


def encode_all(
    framing: Framing, texts: Iterable[Any], *, nulls: bool = False, terms: bool = False
) -> Iterator[Encoded]:
    """The texts a block at a time, without marks. With `nulls`, a missing one has no tokens."""
    is_frame = hasattr(texts, "columns") or isinstance(texts, Mapping)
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


def encoded_column(framing: Framing, texts: Any, *, counts: bool) -> Any:
    """Of the kind of `texts`, with each text's IDs or with their number."""
    refuse_if_forked()
    # Polars' own threads run an expression. While they wait for ours, ours must not need them.
    encode = partial(_series, framing, counts, in_threads if framing.codec.prepare() else map)
    if isinstance(texts, pl.Expr):
        return texts.map_batches(encode, _type(counts), is_elementwise=True)
    if isinstance(texts, pl.Series):
        return encode(texts)
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        found = encode(pl.Series(texts)).to_arrow()
        return found if isinstance(texts, pa.Array) else pa.chunked_array([found])
    if not (pandas := sys.modules.get("pandas")) or not isinstance(texts, pandas.Series):
        raise ConfigError(
            f'A column is needed, not a {type(texts).__name__}. Give pl.col("text") or '
            'frame["text"], or call encode_batch.'
        )
    try:
        column = pl.Series(pa.array(texts))
    except pa.ArrowException as error:
        raise ConfigError(f"The column holds more than texts: {error}. Convert it.") from None
    found = encode(column).to_arrow().to_pandas(types_mapper={pa.int64(): pandas.Int64Dtype()}.get)
    return found.set_axis(texts.index).rename(texts.name)


def _type(counts: bool) -> pl.DataType:
    return pl.Int64() if counts else pl.List(pl.UInt32)


def _series(framing: Framing, counts: bool, mapper: _Mapper, texts: pl.Series) -> pl.Series:
    parts, start = [pl.Series(dtype=_type(counts))], 0
    is_null = texts.is_null().to_numpy()
    for ids, offsets in _marked(framing, mapper, texts):
        nulls = pl.Series(is_null[start : (start := start + len(offsets) - 1)])
        if counts:
            parts.append(pl.Series(np.diff(offsets)).set(nulls, None))
        else:
            arrays = (pl.Series(each).to_arrow() for each in (offsets, ids))
            parts.append(pl.Series(pa.LargeListArray.from_arrays(*arrays, mask=nulls.to_arrow())))
    return pl.concat(parts, rechunk=False).alias(texts.name)


def _marked(framing: Framing, mapper: _Mapper, texts: pl.Series) -> Iterator[Encoded]:
    if texts.dtype != pl.String:
        rows = (texts[at : at + _ROWS].to_list() for at in range(0, len(texts), _ROWS))
        yield from map(framing.marked, encode_all(framing, chain.from_iterable(rows), nulls=True))
        return

    def encode(block: pa.Array) -> tuple[Encoded, Counter[str]]:
        return framing.marked(framing.codec.encode(block)), framing.codec.dropped(block)

    parts = in_slices(texts.fill_null("").to_frame("text"), batches.BLOCK)
    blocks = (part["text"].rechunk().to_arrow() for part in parts)
    for encoded, dropped in mapper(encode, blocks):
        framing.dropped.update(dropped)
        yield encoded
    framing.warn_of_dropped()
