"""Documents in batches of a size that suits counting, whatever the size of their sources."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.text.hashing import buffers

BLOCK = 2 * 2**20  # bytes read and counted at a time
# The fields of a batch that have a value for each text, and how to join them.
_JOINS: dict[str, Any] = {
    **dict.fromkeys(("texts", "groups"), pa.concat_arrays),
    **dict.fromkeys(("times", "rows", "lines"), np.concatenate),
    "columns": pa.concat_tables,
}


@dataclass(frozen=True)
class Batch:
    """Whole documents, or a single part of a long one."""

    texts: pa.Array  # large_string, no nulls
    first: int = 0  # the index in the corpus of the first text's document
    more: bool = False  # the next batch goes on with this document
    times: NDArray[np.uint64] | None = None  # how often each text counts, if not once
    groups: pa.Array | None = None  # large_string: the group of each text, which may be null
    # These three come if `Corpus.carried` is set.
    rows: NDArray[np.uint64] | None = None  # of each text in its file, counted from 0
    lines: NDArray[np.uint64] | None = None  # its line or row, as an error would name it
    columns: pa.Table | None = None
    is_chat: bool = False  # each text is the JSON of a conversation's `messages` and `tools`

    def counted(self) -> pl.DataFrame:
        """(text, count)"""
        count = pl.lit(1, pl.UInt64) if self.times is None else pl.Series(self.times)
        return pl.Series("text", self.texts).to_frame().with_columns(count=count)

    def frame(self) -> pl.DataFrame:
        """(document, text)"""
        numbers = np.arange(self.first, self.first + len(self.texts), dtype=np.uint64)
        return pl.DataFrame({"document": numbers, "text": pl.Series(self.texts)})


def as_texts(documents: list[bytes]) -> pa.Array:
    """A large_string array of bytes that are not checked again."""
    # `pa.array` would copy a lone document, and import pandas wherever that is installed.
    offsets = np.cumsum([0, *map(len, documents)], dtype=np.int64)
    data = documents[0] if len(documents) == 1 else b"".join(documents)
    parts = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(documents), parts)


def pack(batches: Iterable[Batch | bytes]) -> Iterator[Batch]:
    """The same documents in numbered batches of about a block. Bytes are one plain document."""
    first = 0
    for run in _runs(batches):
        runs = (list(alike) for _, alike in groupby(run, type))
        parts = [b for r in runs for b in ([Batch(as_texts(r))] if type(r[0]) is bytes else r)]
        fields = {name: [getattr(part, name) for part in parts] for name in _JOINS if parts[1:]}
        joined = {name: _JOINS[name](each) for name, each in fields.items() if each[0] is not None}
        yield (batch := replace(parts[0], first=first, **joined))
        first += 0 if batch.more else len(batch.texts)


def _runs(batches: Iterable[Batch | bytes]) -> Iterator[list[Any]]:
    """What goes into each batch: whole documents of one shape, or a part by itself."""
    run: list[Any] = []
    size, shape, goes_on = 0, None, False
    for each in _slices(batches):
        if isinstance(each, bytes):
            own, weight, is_part = (False, None), len(each) + 8, False
        else:
            own = each.is_chat, getattr(each.columns, "schema", None)
            weight = each.texts.nbytes + getattr(each.columns, "nbytes", 0)
            is_part, goes_on = each.more or goes_on, each.more
        if run and (is_part or own != shape):
            yield run
            run, size = [], 0
        run.append(each)
        size, shape = size + weight, own
        if is_part or size >= BLOCK * 0.75:
            yield run
            run, size = [], 0
    if run:
        yield run


def _slices(batches: Iterable[Batch | bytes]) -> Iterator[Batch | bytes]:
    for batch in batches:
        if isinstance(batch, bytes) or (len(batch.texts) and batch.texts.nbytes <= BLOCK):
            yield batch
            continue
        offsets, start = buffers(batch.texts)[1], 0
        fields = {name: values for name in _JOINS if (values := getattr(batch, name)) is not None}
        while start < len(batch.texts):
            end = int(np.searchsorted(offsets, offsets[start] + BLOCK))
            yield replace(batch, **{name: values[start:end] for name, values in fields.items()})
            start = end
