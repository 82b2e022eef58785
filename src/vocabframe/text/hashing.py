"""SHA-256 over columns of text, the same however they are chunked."""

import hashlib

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

# `pa.scalar` would import pandas wherever that is installed.
_NOTHING = pa.Array.from_buffers(
    pa.large_binary(), 1, [None, pa.py_buffer(bytes(16)), pa.py_buffer(b"")]
)[0]


def buffers(texts: pa.Array) -> tuple[npt.NDArray[np.uint8], npt.NDArray[np.int64]]:
    """The bytes of a large_string array and the offsets of its texts in them, without a copy."""
    if not len(texts):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, data = texts.buffers()
    edges = np.frombuffer(offsets, np.int64, len(texts) + 1, texts.offset * 8)
    return np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]], edges - edges[0]


class TextHash:
    """Hashes rows of texts, each as its length in 8 little-endian bytes and then its UTF-8."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def update(self, *columns: pa.Array) -> "TextHash":
        fields = []
        for column in columns:
            data = column.cast(pa.large_binary())
            lengths = pa.py_buffer(np.diff(buffers(data)[1]).astype("<u8"))
            prefixes = pa.Array.from_buffers(pa.binary(8), len(data), [None, lengths])
            fields += [prefixes.cast(pa.large_binary()), data]
        rows = pc.binary_join_element_wise(*fields, _NOTHING)
        self._hash.update(buffers(rows)[0].data)
        return self

    def hexdigest(self) -> str:
        return self._hash.hexdigest()
