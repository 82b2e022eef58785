"""A lasting table of chunks and their IDs, so that only new chunks are encoded."""

import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.engine import cuts
from vocabframe.native.count import Numbering
from vocabframe.native.encode import Rows, gather
from vocabframe.text.hashing import buffers


class KnownChunks:
    """Safe to share among threads."""

    def __init__(self) -> None:
        self._tables: dict[int, _Table] = {}  # by process, since a fork may copy one in mid-step
        self._lock = threading.Lock()

    def encode(
        self, texts: pa.Array, cut: cuts.Cut, encode_new: Callable[[pa.Array], Rows], room: int
    ) -> Rows:
        """The table starts afresh when it passes `room` bytes."""
        while True:
            with self._lock:
                table = self._tables.get(os.getpid())
                if table is None or table.size > room or table.is_spoiled:
                    table = self._tables[os.getpid()] = _Table()
            if rows := table.encode(texts, cut, encode_new):
                return rows


class _Table:
    """The IDs of each chunk that has been met, by its number."""

    def __init__(self) -> None:
        self._numbering, self._lock = Numbering(), threading.Lock()
        self._ids, self._offsets, self._rows = np.empty(0, np.uint32), np.zeros(1, np.int64), 0
        self._stored = threading.Event()  # the latest texts' new chunks are, or never will be
        self._stored.set()
        self._held, self.is_spoiled = 0, False

    @property
    def size(self) -> int:
        """In bytes, after a few more chunks: the kernel doubles its slots when 70% are taken."""
        return self._held + (32 << int(self._rows * 1.5).bit_length())

    def encode(
        self, texts: pa.Array, cut: cuts.Cut, encode_new: Callable[[pa.Array], Rows]
    ) -> Rows | None:
        """None if another thread has failed to encode chunks that these texts may need."""
        stored = threading.Event()
        try:
            with self._lock:
                earlier, self._stored = self._stored, stored
                numbers, firsts, new = self._numbering.number(texts, cut)
            ids, offsets = encode_new(new)
            earlier.wait()
            if self.is_spoiled:
                return None
            used = int(self._offsets[self._rows])
            self._ids = _put(self._ids, used, ids)
            self._offsets = _put(self._offsets, self._rows + 1, offsets[1:] + used)
            self._rows += len(new)
            self._held += len(buffers(new)[0]) + ids.nbytes + offsets.nbytes
        except BaseException:
            self.is_spoiled = True
            raise
        finally:
            stored.set()
        return gather((self._ids, self._offsets), numbers, firsts)


def _put(array: NDArray[Any], at: int, values: NDArray[Any]) -> NDArray[Any]:
    """The array with these values from `at` on. A larger one is new, so readers keep the old."""
    if at + len(values) > len(array):
        # Pages that are not written take no memory, and a copy does.
        array, old = np.empty(6 * (at + len(values)), array.dtype), array
        array[:at] = old[:at]
    array[at : at + len(values)] = values
    return array
