"""Read and write safetensors files as bytes, so that no old value is ever converted."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby, starmap
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocabframe.errors import ConfigError, Flag, Place, system_reason
from vocabframe.show.text import quote

FLOAT_BYTES = {"F64": 8, "F32": 4, "F16": 2, "BF16": 2}
_LONGEST_HEADER = 30_000_000  # bytes: room for 200,000 tensors in one file
_MOST_DIMENSIONS = 64
_DTYPE = re.compile(r"BOOL|(?:[CFIU]|BF)(\d{1,3})(?:_\w{1,12})?")  # with its bits
_BLOCK = 1 << 22

# A row to be written: a copy of an old one, or the mean of several. The mean of none stands for
# that of all the copied rows, whose logit is their mean too; that of zeros may be the highest.
Row = int | tuple[int, ...]


@dataclass(frozen=True)
class Tensor:
    """A tensor's line in the header. `start` and `end` count from the first byte of data."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    start: int
    end: int


@dataclass(frozen=True)
class Header:
    """A file's tensors in the order of their bytes."""

    tensors: tuple[Tensor, ...]
    metadata: Mapping[str, str] | None = None
    data_start: int = 0


def read_header(path: Path) -> Header:
    """Read the header, and check that it describes the file."""
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            if length > _LONGEST_HEADER:
                raise ValueError("it has no header of up to 30 MB, and may be a Git LFS pointer")
            entries = json.loads(file.read(length))
        metadata = entries.pop("__metadata__", None)
        metadata = {} if metadata is None else metadata
        if not all(isinstance(text, str) for text in metadata.values()):
            raise ValueError("its metadata holds more than text")
        tensors = sorted(starmap(_tensor, entries.items()), key=attrgetter("start", "end"))
        position = 0
        for tensor in tensors:
            if tensor.start != position:
                raise ValueError(f"{quote(tensor.name)} does not begin where another ends")
            position = tensor.end
        if 8 + length + position != path.stat().st_size:
            raise ValueError("its length is not the one that its header states")
    except OSError as error:
        raise ConfigError(
            f"{Place(path)}: {system_reason(error)}. Fetch it, or pass {Flag('model', False)}."
        ) from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise ConfigError(
            f"{Place(path)} is not a whole safetensors file: {error}. "
            f"Fetch it again, or pass {Flag('model', False)}."
        ) from None
    return Header(tuple(tensors), metadata, 8 + length)


def _tensor(name: str, entry: Any) -> Tensor:
    shape, (start, end), dtype = entry["shape"], entry["data_offsets"], entry["dtype"]
    if type(shape) is not list or len(shape) > _MOST_DIMENSIONS:
        raise ValueError(f"{quote(name)} has no shape of up to {_MOST_DIMENSIONS} dimensions")
    if not all(type(n) is int and 0 <= n < 2**63 for n in (*shape, start, end)):
        raise ValueError(f"the shape and offsets of {quote(name)} are not all whole numbers")
    kind = _DTYPE.fullmatch(dtype)
    if not kind or 8 * (end - start) != int(kind[1] or 8) * math.prod(shape):
        raise ValueError(f"the bytes of {quote(name)} do not fit its type and shape")
    return Tensor(name, dtype, tuple(shape), start, end)


def gathered(header: Header, axes: Mapping[str, int], rows: int) -> list[Tensor]:
    """The header's tensors once each one in `axes` has `rows` entries along its axis."""
    tensors, position = [], 0
    for tensor in header.tensors:
        shape, size = list(tensor.shape), tensor.end - tensor.start
        if tensor.name in axes:
            shape[axes[tensor.name]] = rows
            size = math.prod(shape) * FLOAT_BYTES[tensor.dtype]
        tensors.append(Tensor(tensor.name, tensor.dtype, tuple(shape), position, position + size))
        position += size
    return tensors


def write_gathered(source: Path, axes: Mapping[str, int], rows: Sequence[Row], out: Path) -> None:
    """Copy a file, giving the tensors in `axes` these `rows`, a block at a time."""
    header = read_header(source)
    entries: dict[str, Any] = {"__metadata__": header.metadata} if header.metadata else {}
    for tensor in gathered(header, axes, len(rows)):
        offsets = [tensor.start, tensor.end]
        entries[tensor.name] = {
            "dtype": tensor.dtype,
            "shape": tensor.shape,
            "data_offsets": offsets,
        }
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)  # aligns the data

    with source.open("rb") as old, out.open("wb") as new:
        new.write(len(text).to_bytes(8, "little") + text)
        for tensor in header.tensors:
            start, size = header.data_start + tensor.start, tensor.end - tensor.start
            if tensor.name not in axes:
                old.seek(start)
                for done in range(0, size, _BLOCK):
                    new.write(old.read(min(_BLOCK, size - done)))
                continue
            # The axes before the vocabulary's all have length 1, so a row's bytes lie together.
            width = size // tensor.shape[axes[tensor.name]]
            table = np.memmap(old, np.uint8, "r", start, (size // width, width))
            for block in _blocks(table, tensor.dtype, rows):
                new.write(block)


def replace_rows(path: Path, first: int, rows: Mapping[Tensor, bytes]) -> None:
    """Overwrite rows of these tensors, from row `first` on."""
    data_start = read_header(path).data_start
    with path.open("r+b") as file:
        for tensor, data in rows.items():
            width = (tensor.end - tensor.start) // tensor.shape[0]
            file.seek(data_start + tensor.start + first * width)
            file.write(data)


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
    header = read_header(path)

    def read(tensor: Tensor, ids: Sequence[int]) -> NDArray[np.float64]:
        width = (tensor.end - tensor.start) // tensor.shape[0]
        found = np.empty((len(ids), width), np.uint8)
        with path.open("rb") as file:
            for row, id in zip(found, ids, strict=True):
                file.seek(header.data_start + tensor.start + id * width)
                file.readinto(row.data)
        return _values(found, tensor.dtype)

    floats = (tensor for tensor in header.tensors if tensor.dtype in FLOAT_BYTES)
    return [partial(read, tensor) for tensor in floats if tensor.shape[:1] >= (rows,)]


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
