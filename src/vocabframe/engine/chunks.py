"""Cuts a batch into chunks without copying its text, and counts them."""

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from vocabframe.corpus import Batch
from vocabframe.hashing import buffers

Mask = npt.NDArray[np.bool_]


def batch_bytes(batch: Batch) -> npt.NDArray[np.uint8]:
    """The UTF-8 of a batch's documents, end to end."""
    return buffers(batch.texts)[0]


def cut_runs(batch: Batch, starts: Mask) -> tuple[pa.Array, npt.NDArray[np.int64]]:
    """The chunks and their offsets. One begins with each document and at each byte in `starts`.

    `starts` has a value for each of `batch_bytes`, never set inside a character.
    """
    data, documents = buffers(batch.texts)
    edges = np.append(starts, True)
    edges[documents] = True
    offsets = np.flatnonzero(edges).astype(np.int64, copy=False)
    parts = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, parts), offsets


def count_runs(batch: Batch, starts: Mask) -> pl.DataFrame:
    """(text, count) of the chunks that `cut_runs` gives."""
    return count_texts(cut_runs(batch, starts)[0])


def count_texts(texts: pa.Array) -> pl.DataFrame:
    # Arrow hashes the texts where they lie; Polars would first build a view of each.
    found = pc.value_counts(texts)
    counts = pl.Series(found.field("counts")).cast(pl.UInt64)
    return pl.DataFrame({"text": pl.Series(found.field("values")), "count": counts})
