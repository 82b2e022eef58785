"""Read and write safetensors files as bytes, so that no value is ever converted."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vocabframe.errors import ConfigError, why

FLOAT_BYTES = {"F64": 8, "F32": 4, "F16": 2, "BF16": 2}
_LONGEST_HEADER = 100_000_000  # the format's own limit
_BLOCK = 1 << 24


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
                raise ValueError("it starts with no header, as a Git LFS pointer would")
            entries = json.loads(file.read(length))
        metadata = entries.pop("__metadata__", None)
        tensors = [
            Tensor(name, entry["dtype"], tuple(entry["shape"]), *entry["data_offsets"])
            for name, entry in entries.items()
        ]
        tensors.sort(key=lambda tensor: (tensor.start, tensor.end))
        position = 0
        for tensor in tensors:
            size, width = tensor.end - tensor.start, FLOAT_BYTES.get(tensor.dtype)
            if tensor.start != position or (width and size != width * math.prod(tensor.shape)):
                raise ValueError(f"the offsets of {tensor.name} are wrong")
            position = tensor.end
        if 8 + length + position != path.stat().st_size:
            raise ValueError("its length is not the one that its header states")
    except OSError as error:
        raise ConfigError(f"{path}: {why(error)}. Fetch it, or pass --no-model.") from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise ConfigError(
            f"{path} is not a whole safetensors file: {error}. Fetch it again, or pass --no-model."
        ) from None
    return Header(tuple(tensors), metadata, 8 + length)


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


def write_gathered(source: Path, axes: Mapping[str, int], rows: Sequence[int], out: Path) -> None:
    """Copy a file, keeping only `rows` of the tensors in `axes`, a block at a time."""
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
            step = max(1, _BLOCK // width)
            for first in range(0, len(rows), step):
                new.write(table[rows[first : first + step]].tobytes())
