"""Read and write safetensors files as bytes, so that no old value is ever converted.

The library checks a file. It cannot give NumPy the rows of BF16, or write a part at a time.
"""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from vocabframe.errors import ConfigError, Flag, Place

FLOAT_BYTES = {"F64": 8, "F32": 4, "F16": 2, "BF16": 2}
_BLOCK = 1 << 22

# A row to be written: a copy of an old one, or the mean of several. The mean of none stands for
# that of all the copied rows, whose logit is their mean too; that of zeros may be the highest.
Row = int | tuple[int, ...]


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    start: int = 0  # in its file

    @property
    def size(self) -> int:
        """In bytes. The name of each type but BOOL has its bits."""
        bits = re.search(r"\d+", self.dtype)
        return math.prod(self.shape) * (int(bits[0]) if bits else 8) // 8

    def resized(self, axis: int | None, rows: int) -> Self:
        return replace(
            self, shape=tuple(rows if a == axis else n for a, n in enumerate(self.shape))
        )

    def table(self, path: Path, axis: int = 0, mode: Literal["r", "r+"] = "r") -> NDArray[np.uint8]:
        """The bytes of each row. They lie together if the axes before this one have length 1."""
        return np.memmap(path, np.uint8, mode, self.start, self.size).reshape(self.shape[axis], -1)


def read_tensors(path: Path) -> list[Tensor]:
    """In the order of their bytes, which leave no gap up to the end of the file."""
    try:
        file: Any = safe_open(path, "numpy")
    except (OSError, SafetensorError) as error:
        raise ConfigError(
            f"{Place(path)} is not a whole safetensors file: {error}. It may be a Git LFS pointer. "
            f"Fetch it again, or pass {Flag('model', False)}."
        ) from None
    views = {name: file.get_slice(name) for name in file.offset_keys()}
    tensors = [Tensor(name, v.get_dtype(), tuple(v.get_shape())) for name, v in views.items()]
    return _placed(tensors, path.stat().st_size - sum(tensor.size for tensor in tensors))


def _placed(tensors: list[Tensor], first: int) -> list[Tensor]:
    starts = accumulate((tensor.size for tensor in tensors), initial=first)
    return [replace(tensor, start=start) for tensor, start in zip(tensors, starts, strict=False)]


def write_gathered(source: Path, axes: Mapping[str, int], rows: Sequence[Row], out: Path) -> None:
    """Copy a file, giving the tensors in `axes` these `rows`, a block at a time."""
    tensors = read_tensors(source)
    metadata = safe_open(source, "numpy").metadata()  # type: ignore[no-untyped-call]
    entries: dict[str, Any] = {"__metadata__": metadata} if metadata else {}
    for t in _placed([tensor.resized(axes.get(tensor.name), len(rows)) for tensor in tensors], 0):
        offsets = [t.start, t.start + t.size]
        entries[t.name] = {"dtype": t.dtype, "shape": t.shape, "data_offsets": offsets}
    header = json.dumps(entries, separators=(",", ":"), sort_keys=True).encode()
    header += b" " * (-len(header) % 8)  # aligns the data

    with source.open("rb") as old, out.open("wb") as new:
        new.write(len(header).to_bytes(8, "little") + header)
        for tensor in tensors:
            if tensor.name in axes:
                new.writelines(_blocks(tensor.table(source, axes[tensor.name]), tensor.dtype, rows))
            else:
                old.seek(tensor.start)
                for left in range(tensor.size, 0, -_BLOCK):
                    new.write(old.read(min(_BLOCK, left)))


def _blocks(table: NDArray[np.uint8], dtype: str, rows: Sequence[Row]) -> Iterator[bytes]:
    step = max(1, _BLOCK // table.shape[1])

    def copies(ids: Sequence[int]) -> Iterator[NDArray[np.uint8]]:
        return (table[list(ids[first : first + step])] for first in range(0, len(ids), step))

    @lru_cache(maxsize=1)  # for the run of padding
    def mean(ids: tuple[int, ...]) -> bytes:
        ids = ids or tuple(row for row in rows if isinstance(row, int))
        with np.errstate(all="ignore"):  # a row of infinities gives what it gives
            total = np.sum([_values(block, dtype).sum(0) for block in copies(ids)], 0)
            return _stored(total / len(ids), dtype)

    for is_copy, run in groupby(rows, lambda row: isinstance(row, int)):
        same: list[Any] = list(run)
        yield from (block.tobytes() for block in copies(same)) if is_copy else map(mean, same)


def row_readers(path: Path, rows: int) -> list[Callable[[Sequence[int]], NDArray[np.float64]]]:
    """For each tensor of floats with so many rows or more, a function from IDs to its rows."""
    floats = (t for t in read_tensors(path) if t.dtype in FLOAT_BYTES and t.size)
    return [partial(_read, path, tensor) for tensor in floats if tensor.shape[:1] >= (rows,)]


def _read(path: Path, tensor: Tensor, ids: Sequence[int]) -> NDArray[np.float64]:
    return _values(tensor.table(path)[list(ids)], tensor.dtype)


def _values(rows: NDArray[np.uint8], dtype: str) -> NDArray[np.float64]:
    if dtype == "BF16":  # the upper half of a float32
        return (rows.view("<u2").astype(np.uint32) << 16).view(np.float32).astype(np.float64)
    return rows.view(f"<f{FLOAT_BYTES[dtype]}").astype(np.float64)


def _stored(values: NDArray[np.float64], dtype: str) -> bytes:
    if dtype != "BF16":
        return values.astype(f"<f{FLOAT_BYTES[dtype]}").tobytes()
    bits = values.astype(np.float32).view(np.uint32)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return bytes(nearest_even.astype("<u2").tobytes())
