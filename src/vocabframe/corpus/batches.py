"""Documents in batches of a size that suits counting, whatever the size of their sources."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.text.hashing import buffers

BLOCK = 2 * 2**20  # bytes read and counted at a time


@dataclass(frozen=True)
class Part:
    """Valid UTF-8 from a document that comes in parts."""

    data: bytes
    more: bool


@dataclass(frozen=True)
class Labelled:
    """Texts with what stands beside each. A corpus has each label for all texts or for none."""

    texts: bytes | pa.Array | Part
    labels: Mapping[str, list[Any]]  # by the name of their field in `Batch`
    columns: pa.Table | list[dict[str, Any]] | None = None
    is_chat: bool = False


# What a format's reader yields: one whole document, an array of them, or a part of one.
Piece: TypeAlias = bytes | pa.Array | Part | Labelled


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

    def as_piece(self) -> Labelled:
        """Whole documents, to be packed again."""
        labels = {name: getattr(self, name) for name in ("times", "groups", "rows", "lines")}
        lists = {name: values.tolist() for name, values in labels.items() if values is not None}
        return Labelled(self.texts, lists, self.columns, self.is_chat)

    def frame(self) -> pl.DataFrame:
        """(document, text)"""
        numbers = np.arange(self.first, self.first + len(self.texts), dtype=np.uint64)
        return pl.DataFrame({"document": numbers, "text": pl.Series(self.texts)})


def as_texts(documents: list[bytes]) -> pa.Array:
    """A large_string array of bytes that are not checked again."""
    # `pa.array` would copy a lone document, and import pandas wherever that is installed.
    offsets = np.cumsum([0, *map(len, documents)], dtype=np.int64)
    parts = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(documents))]
    return pa.Array.from_buffers(pa.large_string(), len(documents), parts)


def _column(values: list[Any]) -> pa.Array:
    """In the type that the values share, or else as JSON."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return pa.array([None if v is None else json.dumps(v, default=str) for v in values])


class _Packer:
    """The texts that wait for a batch, and what stands beside them."""

    def __init__(self) -> None:
        self.first, self.size = 0, 0
        self.shape: tuple[bool, object] = False, type(None)  # which a batch's texts all share
        self.arrays: list[pa.Array] = []
        self.loose: list[bytes] = []
        self.labels: dict[str, list[Any]] = defaultdict(list)
        self.columns: list[Any] = []  # tables, or a record for each text

    def label(self, piece: Labelled) -> None:
        for name, values in piece.labels.items():
            self.labels[name] += values
        if piece.columns is not None:
            self.columns += piece.columns if isinstance(piece.columns, list) else [piece.columns]

    def gather(self) -> None:
        if self.loose:
            self.arrays.append(as_texts(self.loose))
            self.loose.clear()

    def flush(self, more: bool = False) -> Iterator[Batch]:
        self.gather()
        if not self.arrays:
            return
        texts = self.arrays[0] if len(self.arrays) == 1 else pa.concat_arrays(self.arrays)
        size, labels = len(texts), dict[str, Any]()
        for name, values in self.labels.items():
            if name == "groups":
                labels[name] = pl.Series(values[:size], dtype=pl.String).to_arrow()
            else:
                labels[name] = np.array(values[:size], np.uint64)
            del values[:size]
        if self.columns and isinstance(self.columns[0], dict):
            records, self.columns = self.columns[:size], self.columns[size:]
            names = dict.fromkeys(name for record in records for name in record)
            table = pa.table({str(n): _column([each.get(n) for each in records]) for n in names})
            labels["columns"] = table if names else None
        elif self.columns:
            table = pa.concat_tables(self.columns)
            labels["columns"] = table[:size]
            self.columns = [table[size:]] if len(table) > size else []
        batch = Batch(texts, self.first, more, is_chat=self.shape[0], **labels)
        self.arrays, self.size, self.first = [], 0, self.first + (0 if more else size)
        yield batch


def pack(pieces: Iterable[Piece]) -> Iterator[Batch]:
    packer, full = _Packer(), BLOCK * 0.75
    plain = packer.shape
    for piece in pieces:
        text, shape = piece, plain
        if isinstance(piece, Labelled):
            text, shape = (
                piece.texts,
                (piece.is_chat, getattr(piece.columns, "schema", type(piece.columns))),
            )
        if shape != packer.shape or isinstance(text, Part):
            yield from packer.flush()
            packer.shape, packer.columns = shape, []
        if isinstance(piece, Labelled):
            packer.label(piece)
        if isinstance(text, Part):
            packer.loose.append(text.data)
            yield from packer.flush(text.more)
        elif isinstance(text, bytes):
            packer.loose.append(text)
            packer.size += len(text) + 8
        else:
            for texts in _slices(text):
                packer.gather()
                packer.arrays.append(texts)
                packer.size += texts.nbytes
                if packer.size >= full:
                    yield from packer.flush()
        if packer.size >= full or len(packer.columns) > 2**13:
            yield from packer.flush()
    yield from packer.flush()


def _slices(texts: pa.Array) -> Iterator[pa.Array]:
    offsets, start = buffers(texts)[1], 0
    while start < len(texts):
        end = min(int(np.searchsorted(offsets, offsets[start] + BLOCK)), len(texts))
        yield texts[start:end]
        start = end
