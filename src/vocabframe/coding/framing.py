"""Documents to IDs with their marks, such as BOS and EOS, and written IDs back to numbers."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vocabframe.coding.opening import Opened
from vocabframe.corpus.batches import BLOCK
from vocabframe.corpus.formats.plain import last_cut
from vocabframe.corpus.open.encodings import as_utf8
from vocabframe.engine.codec import Codec, Encoded, Ids, encode_around
from vocabframe.errors import ConfigError, CorpusError, Flag, Place, Words
from vocabframe.settings.checks import check_switch
from vocabframe.show.text import quote

_STRAY = re.compile("([\udc80-\udcff])")  # how Python spells bytes that are not UTF-8
_NOT_AN_ID = re.compile(rb"(?<!\S)(?![0-9]{1,18}(?!\S))\S+")


@dataclass(frozen=True)
class Framing:
    codec: Codec
    opening: tuple[int, ...]
    closing: tuple[int, ...]
    eos_id: int | None  # if it was asked for
    allow_special: bool

    @classmethod
    def of(cls, opened: Opened, bos: bool, eos: bool, allow_special: bool) -> Self:
        for name, value in (("bos", bos), ("eos", eos), ("allow_special", allow_special)):
            check_switch(name, value)
        codec = opened.allowing_special if allow_special else opened.codec
        opening, closing = (codec.opening, codec.closing) if bos else ((), ())
        if not eos:
            return cls(codec, opening, closing, None, allow_special)
        if codec.eos_id is None:
            ends = " ".join(codec.texts.get(id, str(id)) for id in codec.closing)
            anyway = f": it ends each document with {ends} unless ", Flag("bos", False), " is given"
            leave = " Or leave out ", Flag("eos", True), anyway if ends else "", "."
            raise ConfigError("This tokenizer has no EOS. ", how_to_name("eos"), leave)
        if closing[-1:] != (codec.eos_id,):  # T5 and RoBERTa end a text with it anyway
            closing += (codec.eos_id,)
        return cls(codec.guarding_eos(), opening, closing, codec.eos_id, allow_special)

    def marked(self, encoded: Encoded, *, begun: bool = False, more: bool = False) -> Encoded:
        """`begun` and `more` are for a part of a document that is not its first, or its last."""
        ids, offsets = encoded
        before, after = () if begun else self.opening, () if more else self.closing
        marks = np.array(before + after, np.uint32)
        places = np.column_stack([offsets[:-1], offsets[1:]]).repeat([len(before), len(after)], 1)
        return (
            np.insert(ids, places.ravel(), np.tile(marks, len(places))),
            offsets + len(marks) * np.arange(len(offsets)),
        )


def how_to_name(role: str) -> Words:
    folder = f"give a folder whose tokenizer_config.json names its {role}_token"
    return "Train it with ", Flag(f"{role}_token"), f", or {folder}."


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
            Place(name, line),
            f": {quote(word, 24)} is not an ID. Give whole numbers from 0 up, separated by spaces.",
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
                raise ConfigError(Place(shown), f" at position {at + 1} is not an ID. {advice}")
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
