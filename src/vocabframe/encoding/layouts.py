"""How each trainer wants to be told where documents end. The IDs themselves lie alike in all."""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from vocabframe.errors import ConfigError, Flag

TYPES = {"uint16": "<u2", "uint32": "<u4", "int32": "<i4"}
Offsets = NDArray[np.int64]
Lengths = Callable[[], Iterator[Offsets]]  # gives those of a file's documents, a block at a time


class Flat:
    """Offsets from 0, one more than there are documents."""

    suffix = ""  # that its readers ask of the file of IDs
    field = "offsets"  # of the description, which names the index
    wide = "uint32"  # for more than 65,536 entries
    takes_empty = True  # documents without a token

    def beside(self, ids: Path) -> list[Path]:
        """The index, and then any other file."""
        return [Path(f"{ids}.offsets")]

    def write_index(self, file: BinaryIO, lengths: Lengths, dtype: np.dtype[Any]) -> None:
        file.write(bytes(8))
        file.writelines(ends.astype("<i8").data for _, ends in _with_ends(lengths))

    def read_index(self, data: bytes) -> Offsets:
        """Raises a ValueError or LookupError for what is no such index."""
        return np.frombuffer(data, "<i8")

    def write_metadata(self, ids: Path, tokenizer: str, dtype: np.dtype[Any], tokens: int) -> None:
        """The other file, in a layout that has one."""


class Megatron(Flat):
    """Megatron-LM's `IndexedDataset`, with one sequence to a document."""

    suffix, field, wide = ".bin", "index", "int32"
    _HEADER = struct.Struct("<9sQBQQ")  # magic, version, dtype, sequences, documents + 1
    _MAGIC = b"MMIDIDX\0\0"

    def beside(self, ids: Path) -> list[Path]:
        return [ids.with_suffix(".idx")]

    def write_index(self, file: BinaryIO, lengths: Lengths, dtype: np.dtype[Any]) -> None:
        count, code = sum(map(len, lengths())), {"uint16": 8, "int32": 4}[dtype.name]
        file.write(self._HEADER.pack(self._MAGIC, 1, code, count, count + 1))
        for block in lengths():
            if block.max() >= 2**31:
                raise ConfigError(
                    f"A document has {block.max():,} tokens, and Megatron's index holds fewer "
                    f"than 2^31. Divide it, or pass {Flag('per_line', True)}."
                )
            file.write(block.astype("<i4").data)
        for block, ends in _with_ends(lengths):
            file.write(((ends - block) * dtype.itemsize).astype("<i8").data)
        for start in range(0, count + 1, 2**20):
            file.write(np.arange(start, min(start + 2**20, count + 1), dtype="<i8").data)

    def read_index(self, data: bytes) -> Offsets:
        """Megatron's own tools may write several sequences to a document."""
        size = self._HEADER.size
        magic, version, _, sequences, documents = self._HEADER.unpack(data[:size].ljust(size))
        if (magic, version, len(data)) != (self._MAGIC, 1, size + 12 * sequences + 8 * documents):
            raise ValueError
        starts = np.append(0, np.frombuffer(data, "<i4", sequences, size).cumsum(dtype=np.int64))
        return np.take(starts, np.frombuffer(data, "<i8", documents, size + 12 * sequences))

    def read_dtype(self, data: bytes) -> np.dtype[Any]:
        """Raises a LookupError if the index names no type of whole numbers."""
        return np.dtype({1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}[data[17]])


class Datatrove(Flat):
    """The ends alone, as datatrove's `DocumentTokenizer` writes them and nanotron reads them."""

    suffix, field = ".ds", "index"
    takes_empty = False  # an end that stands twice would spoil the positions that its reader gives

    def beside(self, ids: Path) -> list[Path]:
        return [Path(f"{ids}.index"), Path(f"{ids}.metadata")]

    def write_index(self, file: BinaryIO, lengths: Lengths, dtype: np.dtype[Any]) -> None:
        file.writelines(ends.astype("<i8").data for _, ends in _with_ends(lengths))

    def read_index(self, data: bytes) -> Offsets:
        return np.append(0, np.frombuffer(data, "<i8"))

    def write_metadata(self, ids: Path, tokenizer: str, dtype: np.dtype[Any], tokens: int) -> None:
        digits, exponent = f"{tokens:.2e}".split("e")
        power, shift = divmod(int(exponent), 3)
        rounded = f"{float(digits) * 10**shift:.{2 - shift}f} {' kMGTPE'[power].strip()}T"
        text = f"{tokenizer}|{dtype.itemsize}\n{tokens}\n{rounded}"
        self.beside(ids)[1].write_bytes(text.encode(errors="replace"))


LAYOUTS = {"flat": Flat(), "megatron": Megatron(), "datatrove": Datatrove()}


def _with_ends(lengths: Lengths) -> Iterator[tuple[Offsets, Offsets]]:
    before = 0
    for block in lengths():
        ends = before + block.cumsum()
        yield block, ends
        before = ends[-1]
