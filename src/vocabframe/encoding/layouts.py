"""How each trainer wants to be told where documents end. The IDs themselves lie alike in all."""

import shutil
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocabframe.errors import ConfigError, Flag

TYPES = {"uint16": "<u2", "uint32": "<u4", "int32": "<i4"}
Offsets = NDArray[np.int64]
_BLOCK = 2**19  # documents whose offsets are held at a time


class Flat:
    """Offsets from 0, one more than there are documents. Every layout is first written so."""

    suffix = ""  # that its readers ask of the file of IDs
    field = "offsets"  # of the description, which names the index
    wide = "uint32"  # for more than 65,536 entries
    takes_empty = True  # documents without a token

    def beside(self, ids: Path) -> list[Path]:
        """The index, and then any other file."""
        return [Path(f"{ids}.offsets")]

    def convert(self, ids: Path, offsets: Path, dtype: np.dtype[Any], tokenizer: str) -> None:
        """Replace the flat offsets by the files `beside` the IDs."""

    def read_index(self, data: bytes) -> Offsets:
        """Raises a ValueError or LookupError for what is no such index."""
        return np.frombuffer(data, "<i8")


class Megatron(Flat):
    """Megatron-LM's `IndexedDataset`, with one sequence to a document."""

    suffix, field, wide = ".bin", "index", "int32"
    _HEADER = struct.Struct("<9sQBQQ")  # magic, version, dtype, sequences, documents + 1
    _MAGIC = b"MMIDIDX\0\0"

    def beside(self, ids: Path) -> list[Path]:
        return [ids.with_suffix(".idx")]

    def convert(self, ids: Path, offsets: Path, dtype: np.dtype[Any], tokenizer: str) -> None:
        count, code = offsets.stat().st_size // 8 - 1, {"uint16": 8, "int32": 4}[dtype.name]

        def blocks() -> Iterator[Offsets]:
            for start in range(0, count, _BLOCK):
                yield np.fromfile(offsets, "<i8", _BLOCK + 1, offset=8 * start)

        with self.beside(ids)[0].open("wb") as file:
            file.write(self._HEADER.pack(self._MAGIC, 1, code, count, count + 1))
            for lengths in map(np.diff, blocks()):
                if lengths.max() >= 2**31:
                    raise ConfigError(
                        f"A document has {lengths.max():,} tokens, and Megatron's index holds "
                        f"fewer than 2^31. Divide it, or pass {Flag('per_line', True)}."
                    )
                file.write(lengths.astype("<i4").data)
            file.writelines((block[:-1] * dtype.itemsize).astype("<i8").data for block in blocks())
            for start in range(0, count + 1, _BLOCK):
                file.write(np.arange(start, min(start + _BLOCK, count + 1), dtype="<i8").data)
        offsets.unlink()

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

    def convert(self, ids: Path, offsets: Path, dtype: np.dtype[Any], tokenizer: str) -> None:
        (index, metadata), tokens = self.beside(ids), ids.stat().st_size // dtype.itemsize
        with offsets.open("rb") as source, index.open("wb") as file:
            source.seek(8)
            shutil.copyfileobj(source, file)
        offsets.unlink()
        digits, exponent = f"{tokens:.2e}".split("e")
        power, shift = divmod(int(exponent), 3)
        rounded = f"{float(digits) * 10**shift:.{2 - shift}f} {' kMGTPE'[power].strip()}T"
        text = f"{tokenizer}|{dtype.itemsize}\n{tokens}\n{rounded}"
        metadata.write_bytes(text.encode(errors="replace"))

    def read_index(self, data: bytes) -> Offsets:
        return np.append(0, np.frombuffer(data, "<i8"))


LAYOUTS = {"flat": Flat(), "megatron": Megatron(), "datatrove": Datatrove()}
