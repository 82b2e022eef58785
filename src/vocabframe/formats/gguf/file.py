"""The header of a GGUF file: typed values by key, and the list of its tensors.

The library's reader makes several arrays for each string, which takes 440 MB for 150,000
tokens. So only its tables and its quantizers are used.
"""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from vocabframe.errors import ConfigError, Place, require, system_reason
from vocabframe.formats.base import damaged

MAGIC = b"GGUF"
UINT8, UINT32, INT32, FLOAT32, BOOL, STRING, ARRAY, UINT64 = 0, 4, 5, 6, 7, 8, 9, 10
_CODES = dict(zip((*range(8), 10, 11, 12), "BbHhIif?Qqd", strict=True))  # struct's, by type


class Value(NamedTuple):
    type: int  # of the items, if `data` is a list
    data: Any


Values = dict[str, Value]


def typed(data: Any) -> Value:
    """In the types that llama.cpp expects of a tokenizer's keys."""
    if isinstance(data, bytes):
        return Value(UINT8, list(data))
    item, whole = (next(iter(data), ""), INT32) if isinstance(data, list) else (data, UINT32)
    return Value({str: STRING, bool: BOOL, float: FLOAT32}.get(type(item), whole), data)


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]  # the innermost axis first
    type: int
    offset: int  # from the first byte of data

    @property
    def block(self) -> tuple[int, int]:
        """The values that are quantized together, and their bytes."""
        values, size = require("gguf", "gguf").GGML_QUANT_SIZES[self.type]
        return values, size

    @property
    def size(self) -> int:
        return math.prod(self.shape) // self.block[0] * self.block[1]


@dataclass(frozen=True)
class Header:
    values: Mapping[str, Value]
    tensors: Sequence[Tensor] = ()
    data_start: int = 0

    def get(self, key: str, default: Any = None) -> Any:
        return self.values[key].data if key in self.values else default

    @property
    def alignment(self) -> int:
        return int(self.get("general.alignment", 32))

    def packed(self) -> bytes:
        """With the padding before the data."""
        parts = [MAGIC, struct.pack("<IQQ", 3, len(self.tensors), len(self.values))]
        for key, (type, data) in self.values.items():
            parts.append(_packed(STRING, [key]))
            if isinstance(data, list):
                parts += [struct.pack("<IIQ", ARRAY, type, len(data)), _packed(type, data)]
            else:
                parts += [struct.pack("<I", type), _packed(type, [data])]
        for tensor in self.tensors:
            numbers = (len(tensor.shape), *tensor.shape, tensor.type, tensor.offset)
            parts += [_packed(STRING, [tensor.name]), struct.pack(f"<I{numbers[0]}QIQ", *numbers)]
        return b"".join([*parts, bytes(-sum(map(len, parts)) % self.alignment)])


def _packed(type: int, items: Sequence[Any]) -> bytes:
    if type != STRING:
        return struct.pack(f"<{len(items)}{_CODES[type]}", *items)
    encoded = (text.encode(errors="surrogateescape") for text in items)
    return b"".join(len(data).to_bytes(8, "little") + data for data in encoded)


def read_header(path: Path) -> Header:
    """Read the header, and check that it describes the file."""
    try:
        with path.open("rb") as file:
            return _parsed(_Cursor(file, path.stat().st_size))
    except OSError as error:
        raise ConfigError(f"{Place(path)}: {system_reason(error)}.") from None
    except KeyError as error:
        why = ValueError(f"it has the type {error}, which this gguf library does not know")
        raise damaged(path, ".gguf file", why) from None
    except (TypeError, ValueError) as error:
        raise damaged(path, ".gguf file", error) from None


@dataclass
class _Cursor:
    file: BinaryIO
    left: int

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise ValueError("it ends within its header")
        self.left -= size
        return self.file.read(size)

    def number(self, size: int, most: float = math.inf) -> int:
        if (number := int.from_bytes(self.take(size), "little")) > most:
            raise ValueError(f"its header has the length {number:,} where {most:,} is the most")
        return number

    def text(self) -> str:
        return self.take(self.number(8, 2**27)).decode(errors="surrogateescape")

    def items(self, type: int, count: int) -> list[Any]:
        if type == STRING:
            return [self.text() for _ in range(count)]
        layout = f"<{count}{_CODES[type]}"
        return list(struct.unpack(layout, self.take(struct.calcsize(layout))))


def _parsed(cursor: _Cursor) -> Header:
    if cursor.take(4) != MAGIC or cursor.number(4) not in (2, 3):
        raise ValueError("it does not begin as a little-endian GGUF of version 2 or 3 does")
    tensor_count, value_count = cursor.number(8, 2**20), cursor.number(8, 2**20)
    values, tensors = {}, []
    for _ in range(value_count):
        key, type = cursor.text(), cursor.number(4)
        if type == ARRAY:
            type = cursor.number(4)
            values[key] = Value(type, cursor.items(type, cursor.number(8, 2**24)))
        else:
            values[key] = Value(type, *cursor.items(type, 1))
    for _ in range(tensor_count):
        name, shape = cursor.text(), cursor.items(UINT64, cursor.number(4, 16))  # llama.cpp takes 4
        tensors.append(Tensor(name, tuple(shape), cursor.number(4), cursor.number(8)))
    if not 0 < (alignment := Header(values).alignment) <= 2**20:
        raise ValueError(f"its alignment is {alignment}")
    padding = -cursor.file.tell() % alignment
    for tensor in tensors:
        if not tensor.shape or tensor.shape[0] % tensor.block[0]:
            raise ValueError(f"the quantized blocks of {tensor.name} run across its rows")
        if padding + tensor.offset + tensor.size > cursor.left:
            raise ValueError(f"it ends before the end of {tensor.name}")
    return Header(values, tensors, cursor.file.tell() + padding)
