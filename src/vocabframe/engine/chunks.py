"""Cuts a batch into chunks without copying its text, and counts them."""

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from vocabframe.corpus import Batch
from vocabframe.engine.cuts import Cut
from vocabframe.hashing import buffers


def cut_runs(batch: Batch, cut: Cut) -> tuple[pa.Array, npt.NDArray[np.int64]]:
    """The chunks and their offsets. One begins with each document and at each cut."""
    data, documents = buffers(batch.texts)
    edges = np.append(cut.starts(data), True)
    edges[documents] = True
    offsets = np.flatnonzero(edges).astype(np.int64, copy=False)
    parts = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, parts), offsets


def count_runs(batch: Batch, cut: Cut) -> pl.DataFrame:
    """(text, count) of the chunks that `cut_runs` gives."""
    runs, offsets = cut_runs(batch, cut)
    if batch.times is None:
        return count_texts(runs)
    lengths = np.diff(np.searchsorted(offsets, buffers(batch.texts)[1]))
    return Batch(runs, times=batch.times.repeat(lengths)).counted()


def count_texts(texts: pa.Array) -> pl.DataFrame:
    # Arrow hashes the texts where they lie; Polars would first build a view of each.
    found = pc.value_counts(texts)
    counts = pl.Series(found.field("counts")).cast(pl.UInt64)
    return pl.DataFrame({"text": pl.Series(found.field("values")), "count": counts})
