"""Documents to IDs with their marks, such as BOS and EOS."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.corpus.formats.plain import last_cut
from vocabframe.encoding.opening import Opened
from vocabframe.engine.codec import Codec, Encoded, Ids, encode_around
from vocabframe.errors import ConfigError, CorpusError, Flag, notify
from vocabframe.settings.checks import check_switch
from vocabframe.show.text import plural, quote, some

_STRAY = re.compile("([\udc80-\udcff])")  # how Python spells bytes that are not UTF-8
_NO_ID = -1


@dataclass(frozen=True)
class Framing:
    codec: Codec
    opening: tuple[int, ...]
    closing: tuple[int, ...]
    eos_id: int | None  # if it was asked for
    allow_special: bool
    dropped: Counter[str] = field(default_factory=Counter)  # characters, until the notice
    added: set[str] = field(default_factory=set)  # "opening" and "closing", once a text got them

    @classmethod
    def of(
        cls, opened: Opened, bos: bool | None, eos: bool | None, allow_special: bool | None
    ) -> Self:
        """Where `bos` is None, a document gets just the tokenizer's own marks."""
        for name, value in (("bos", bos), ("eos", eos), ("allow_special", allow_special)):
            check_switch(name, False if value is None else value)
        codec = opened.allowing_special if allow_special else opened.codec
        opening, closing = ((), ()) if bos is False else (codec.opening, codec.closing)
        if bos and not opening and opened.codec.bos_id is not None:
            opening = (opened.codec.bos_id,)
        if bos and not opening + closing:
            notify("markers", "the documents get no BOS, since this tokenizer names none")
        if not eos:
            return cls(codec, opening, closing, None, bool(allow_special))
        if codec.eos_id is None:
            raise ConfigError(
                f"This tokenizer has no EOS. {how_to_name('eos')} Or pass {Flag('eos', False)}."
            )
        if closing[-1:] != (codec.eos_id,):  # T5 and RoBERTa end a text with it anyway
            closing += (codec.eos_id,)
        return cls(codec.guarding_eos(), opening, closing, codec.eos_id, bool(allow_special))

    def encode(self, texts: pa.Array, terms: bool = False) -> Encoded:
        """Without marks. Call `warn_of_dropped` after the last texts."""
        self.dropped.update(self.codec.dropped(texts))
        return self.codec.terms(texts) if terms else self.codec.encode(texts)

    def warn_of_dropped(self) -> None:
        if self.dropped:
            commonest = some([quote(text) for text, _ in self.dropped.most_common()])
            notify(
                "lost_text",
                f"dropped {plural(self.dropped.total(), 'character')}, for which this tokenizer "
                f"has neither an entry nor an unk: {commonest}",
            )
            self.dropped.clear()

    def marked(self, encoded: Encoded, *, last: int | None = None, more: bool = False) -> Encoded:
        """With the marks around each document, less those that its text has spelled itself.

        For a part of a document, `last` is the `last_id` of the parts before it, if there are any,
        and `more` tells whether one follows.
        """
        ids, offsets = encoded
        before, after = self.opening if last is None else (), () if more else self.closing
        if not before + after:
            return encoded
        marks = np.array(before + after, np.uint32)
        wanted = np.ones((len(offsets) - 1, len(marks)), bool)
        if self.allow_special:
            firsts = np.where(np.diff(offsets) > 0, np.append(ids, 0)[offsets[:-1]], _NO_ID)
            wanted[:, : len(before)] = (firsts[:, None] == marks[: len(before)]).cumsum(1) == 0
            if after:
                ends = self._last_ids(encoded, last)[:, None] == np.array(after[::-1])
                wanted[:, len(before) :] = (ends.cumsum(1) == 0)[:, ::-1]
        self.added.update(["opening"] * bool(wanted[:, : len(before)].any()))
        self.added.update(["closing"] * bool(wanted[:, len(before) :].any()))
        places = np.column_stack([offsets[:-1], offsets[1:]]).repeat([len(before), len(after)], 1)
        return (
            np.insert(ids, places[wanted], marks[wanted.nonzero()[1]]),
            offsets + np.append(0, wanted.sum(1).cumsum()),
        )

    def last_id(self, part: Encoded, last: int | None) -> int:
        """What `marked` needs to know of a document, up to and with this part."""
        return int(self._last_ids(part, last)[0]) if self.allow_special and self.closing else _NO_ID

    def _last_ids(self, encoded: Encoded, last: int | None) -> NDArray[np.int64]:
        """Each text's last ID that is no blank: a chat template may end in EOS and a line feed."""
        ids, offsets = encoded
        if last not in self.closing and not any((ids == mark).any() for mark in self.closing):
            return np.full(len(offsets) - 1, _NO_ID)  # only a mark matters, and the rest is slow
        solid = np.append(-1, np.flatnonzero(~np.isin(ids, self.codec.blank_ids)))
        at = solid[np.searchsorted(solid, offsets[1:]) - 1]
        return np.where(at >= offsets[:-1], np.append(ids, 0)[at], _NO_ID if last is None else last)


def how_to_name(role: str) -> str:
    folder = f"give a folder whose tokenizer_config.json names its {role}_token"
    return f"Train it with {Flag(f'{role}_token')}, or {folder}."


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


def encode_bytes(framing: Framing, documents: Sequence[bytes], terms: bool = False) -> Encoded:
    """The documents' IDs, without marks. The text between stray bytes is encoded on its own."""
    split = [_STRAY.split(document.decode(errors="surrogateescape")) for document in documents]
    strays = [framing.codec.stray(ord(stray) - 0xDC00) for runs in split for stray in runs[1::2]]
    return encode_around(split, partial(framing.encode, terms=terms), np.array(strays, np.uint32))


def encode_stream(framing: Framing, blocks: Iterable[bytes]) -> Iterator[Ids]:
    """The IDs of one document of any size, in parts."""
    last = None
    pending: list[bytes] = []
    for block in blocks:
        if pending and (at := last_cut(block, framing.codec.cut)):
            encoded = encode_bytes(framing, [b"".join([*pending, block[:at]])])
            yield framing.marked(encoded, last=last, more=True)[0]
            last, pending, block = framing.last_id(encoded, last), [], block[at:]
        pending.append(block)
    yield framing.marked(encode_bytes(framing, [b"".join(pending)]), last=last)[0]
    framing.warn_of_dropped()
