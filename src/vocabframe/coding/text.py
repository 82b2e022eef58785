"""Any bytes to IDs, and written IDs back to numbers."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocabframe.codec import Codec, Encoded, Ids, encode_around
from vocabframe.coding.framing import Framing
from vocabframe.corpus.batches import BLOCK
from vocabframe.corpus.encodings import as_utf8
from vocabframe.corpus.plain import last_cut
from vocabframe.display import quote
from vocabframe.errors import ConfigError, CorpusError

_STRAY = re.compile("([\udc80-\udcff])")  # how Python spells bytes that are not UTF-8
_NOT_AN_ID = re.compile(rb"(?<!\S)(?![0-9]{1,18}(?!\S))\S+")


def as_bytes(text: str | bytes) -> bytes:
    if isinstance(text, bytes | bytearray | memoryview):
        return bytes(text)
    if not isinstance(text, str):
        raise ConfigError(f"A {type(text).__name__} cannot be encoded. Give str or bytes.")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise CorpusError(
            f"Character {error.start + 1} is a lone surrogate, which has no bytes. "
            'Give text.encode(errors="surrogatepass") instead.'
        ) from None


def encode_bytes(codec: Codec, documents: Sequence[bytes], terms: bool = False) -> Encoded:
    """The documents' IDs, without marks. The text between stray bytes is encoded on its own."""
    split = [_STRAY.split(document.decode(errors="surrogateescape")) for document in documents]
    strays = [codec.stray(ord(stray) - 0xDC00) for runs in split for stray in runs[1::2]]
    return encode_around(split, codec.terms if terms else codec.encode, np.array(strays, np.uint32))


def encode_stream(framing: Framing, blocks: Iterable[bytes]) -> Iterator[Ids]:
    """The IDs of one document of any size, in parts."""
    codec, begun = framing.codec, False
    pending: list[bytes] = []
    for block in blocks:
        if pending and (at := last_cut(block, codec.cut)):
            encoded = encode_bytes(codec, [b"".join([*pending, block[:at]])])
            yield framing.marked(encoded, begun=begun, more=True)[0]
            begun, pending, block = True, [], block[at:]
        pending.append(block)
    yield framing.marked(encode_bytes(codec, [b"".join(pending)]), begun=begun)[0]


def parse_ids(data: bytes, name: str) -> NDArray[np.int64]:
    """Whole numbers separated by blanks, or as Python and JSON print a list."""
    data = as_utf8(data).translate(bytes.maketrans(b"[],", b"   "))
    if bad := _NOT_AN_ID.search(data):
        line, word = data.count(b"\n", 0, bad.start()) + 1, bad[0].decode(errors="replace")
        raise CorpusError(
            f"{name}, line {line}: {quote(word, 24)} is not an ID. "
            "Give whole numbers from 0 up, separated by spaces."
        )
    parts = (found[0].split() for found in re.finditer(rb"(?s).{1,%d}\S*" % BLOCK, data))
    return np.fromiter(map(int, itertools.chain.from_iterable(parts)), np.int64)


def checked_ids(ids: Iterable[int], size: int) -> NDArray[np.integer[Any]]:
    """IDs as an array, each of them that of one of `size` entries."""
    advice = f"This vocabulary's IDs run from 0 to {size - 1}."
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise ConfigError(f"A {type(ids).__name__} cannot be decoded. Give a list of IDs.")
    if not isinstance(ids, np.ndarray) or ids.dtype.kind not in "iu" or ids.ndim != 1:
        values = ids.tolist() if hasattr(ids, "tolist") else list(ids)
        for at, value in enumerate(values):
            if isinstance(value, bool) or not isinstance(value, int | np.integer):
                shown = quote(repr(value), 24)
                raise ConfigError(f"{shown} at position {at + 1} is not an ID. {advice}")
            if not 0 <= value < size:
                raise _out_of_range(int(value), at, advice)
        return np.array(values, np.int64)
    if len(ids) and not 0 <= ids.min() <= ids.max() < size:
        at = int(np.argmax((ids < 0) | (ids >= size)))
        raise _out_of_range(ids[at], at, advice)
    return ids


def _out_of_range(value: int, at: int, advice: str) -> ConfigError:
    return ConfigError(
        f"ID {value} at position {at + 1} is out of range. {advice} "
        "Decode with the vocabulary that encoded."
    )
